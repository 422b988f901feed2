#include "worker/backends/gvisor/checkpoint.h"

#include <fcntl.h>

#include <numeric>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "snapshots/pages.h"
#include "store/reserve.h"

namespace bulkhead {
namespace {

SharedFd NamelessFile(const Path& folder) { return Share(OpenFile(folder, O_TMPFILE | O_RDWR)); }

uint64_t WholePages(uint64_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

void CopyRange(const SharedFd& from, uint64_t offset, uint64_t length, const SharedFd& to,
               uint64_t at) {
  for (uint64_t done = 0; done < length; done += 1_MiB)
    WriteAt(to->get(), at + done,
            ReadAt(from->get(), offset + done, std::min(1_MiB, length - done)));
}

// A page moves in the file whenever one before it comes or goes, so none is compared with the last
// snapshot's by its place. The writer knows those that are stored by their digests.
Task<ChunkRef> StoreFile(SharedFd file, ChunkWriter& writer) {
  const uint64_t size = WholePages(FileSize(*file));
  SetFileSize(*file, size);
  PageCopies all{std::vector<uint32_t>(size / kPageBytes), std::move(file)};
  std::iota(all.numbers.begin(), all.numbers.end(), 0);
  return StorePages(writer, {}, std::move(all), Absent::kZeros);
}

}  // namespace

Checkpoint Checkpoint::Nameless(const Path& folder) {
  return {NamelessFile(folder), NamelessFile(folder), NamelessFile(folder)};
}

Checkpoint Checkpoint::Open(const Path& folder, int flags) {
  const auto open = [&](const char* name) { return Share(OpenFile(folder / name, flags)); };
  return {open("state"), open("index"), open("pages")};
}

std::vector<Fd> Checkpoint::Reopen(int flags) const {
  std::vector<Fd> files;
  for (const SharedFd& file : {state, index, pages})
    files.push_back(OpenFile(PathToFd(file->get()), flags));
  return files;
}

uint64_t Checkpoint::size() const { return FileSize(*state) + FileSize(*index) + FileSize(*pages); }

Task<> Checkpoint::Store(ChunkWriter& writer, SnapshotContent& content, const Path& scratch) const {
  CheckpointSizes sizes;
  sizes.set_state(FileSize(*state));
  sizes.set_index(FileSize(*index));
  sizes.set_pages(FileSize(*pages));
  const SharedFd joined = NamelessFile(scratch);
  co_await Offload([joined, sizes, first = state, second = index] {
    CopyRange(first, 0, sizes.state(), joined, 0);
    CopyRange(second, 0, sizes.index(), joined, WholePages(sizes.state()));
  });
  co_await InheritPages(writer, FromBytes<ChunkRef>(content.memory()));
  co_await InheritPages(writer, FromBytes<ChunkRef>(content.disk()));
  content.set_memory(ToField(co_await StoreFile(pages, writer)));
  content.set_disk(ToField(co_await StoreFile(joined, writer)));
  content.set_devices(ToField(co_await writer.AddOne(sizes.SerializeAsString())));
}

Task<Checkpoint> Checkpoint::Load(const OpenSnapshot& snapshot, const Path& scratch) {
  const auto sizes = FromBinary<CheckpointSizes>(co_await snapshot.ReadDevices());
  const Checkpoint checkpoint = Nameless(scratch);
  const uint64_t index_at = WholePages(sizes.state());
  RequireDiskSpace(scratch, index_at + sizes.pages());
  SetFileSize(*checkpoint.pages, WholePages(sizes.pages()));  // Pages of zeros are not stored.
  SetFileSize(*checkpoint.state, index_at + sizes.index());
  co_await All(LoadPages(*snapshot.reader, snapshot.memory(),
                         {checkpoint.pages, 0, WholePages(sizes.pages())}),
               LoadPages(*snapshot.reader, snapshot.disk(),
                         {checkpoint.state, 0, index_at + WholePages(sizes.index())}));
  co_await Offload([checkpoint, sizes, index_at] {
    CopyRange(checkpoint.state, index_at, sizes.index(), checkpoint.index, 0);
    SetFileSize(*checkpoint.state, sizes.state());
  });
  co_return checkpoint;
}

}  // namespace bulkhead
