#include "guest/layers/exporter.h"

#include <fcntl.h>

#include "base/bytes.h"
#include "base/crypto.h"
#include "guest/layers/changes.h"
#include "guest/platform/platform.h"
#include "guest/processes/all_processes.h"

namespace bulkhead::guest {
namespace {

constexpr size_t kExportPiece = 256_KiB;

uint32_t BlockAt(uint64_t offset) { return offset / kErofsBlock; }

}  // namespace

Task<> Exporter::Send(const Export& request, MessageStream& host) {
  host_ = &host;
  co_await EndAllProcesses();
  const Path wanted = request.has_folder() ? Path(request.folder()) : PathToFd(layers_.merged);
  std::vector<Path> kept;
  std::vector<Path> replaced;
  for (const Fd& image : layers_.images) {
    std::vector<Path>& list = kept.size() < request.over_images() ? kept : replaced;
    list.insert(list.begin(), PathToFd(image));
  }
  replaced.insert(replaced.begin(), PathToFd(layers_.own));
  Changes changes = FindChanges(wanted, kept, replaced);

  Places earlier = std::exchange(files_, {});
  co_await SendFiles(changes.tree, wanted, earlier);
  for (const auto& [stamp, place] : earlier) co_await SendUnused(place);
  co_await SendUnused(metadata_);

  metadata_.offset = end();
  const std::string attributes = changes.attributes.SerializeAsString();
  ErofsEntry root{.status = {.st_mode = S_IFDIR | 0755}};
  root.children.push_back({kLayerAttributes,
                           {.st_mode = S_IFREG | 0600, .st_size = std::ssize(attributes)},
                           BlockAt(end())});
  root.children.emplace_back(std::move(changes.tree)).name = kLayerFiles;
  co_await Append(attributes);
  // A machine has one root at most, and the same files are to give the same root.
  const std::string uuid = request.has_folder() ? std::string(16, '\0') : RandomBytes(16);
  const ErofsMetadata metadata = DescribeErofs(root, BlockAt(end()), uuid);
  co_await Append(metadata.tail);
  co_await Flush();
  metadata_.length = end() - metadata_.offset;
  co_await SendPiece(0, metadata.head);
}

Task<> Exporter::SendFiles(ErofsEntry& entry, const Path& path, Places& earlier) {
  for (ErofsEntry& child : entry.children) co_await SendFiles(child, path / child.name, earlier);
  const struct stat& status = entry.status;
  if (!S_ISREG(status.st_mode) || status.st_size == 0) co_return;
  const Stamp stamp{status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                    status.st_ctim.tv_nsec};
  if (platform().dates_mapped_writes()) files_.insert(earlier.extract(stamp));
  if (!files_.contains(stamp)) {
    files_[stamp] = {end(), ErofsBlocksFor(status.st_size) * kErofsBlock};
    co_await SendContents(path, status.st_size);
  }
  entry.first_block = BlockAt(files_[stamp].offset);
}

Task<> Exporter::SendContents(const Path& path, uint64_t size) {
  const Fd file = OpenFile(path, O_RDONLY);
  for (uint64_t offset = 0; offset < size; offset += kExportPiece) {
    const size_t length = std::min<uint64_t>(kExportPiece, size - offset);
    // Holes, such as the many GiB of /var/log/lastlog once there is a user with a large id.
    if (length == kExportPiece && NextData(file, offset) >= offset + length) {
      co_await Flush();
      sent_ += length;
      continue;
    }
    std::string piece = ReadAt(file.get(), offset, length);
    piece.resize(length);
    co_await Append(piece);
  }
}

// In whole blocks.
Task<> Exporter::Append(std::string_view bytes) {
  for (; !bytes.empty(); bytes.remove_prefix(std::min(kExportPiece, bytes.size()))) {
    pending_ += bytes.substr(0, kExportPiece);
    pending_.resize(ErofsBlocksFor(pending_.size()) * kErofsBlock);
    if (pending_.size() >= kExportPiece) co_await Flush();
  }
}

Task<> Exporter::Flush() {
  const uint64_t offset = std::exchange(sent_, end());
  if (!IsZeros(pending_)) co_await SendPiece(offset, pending_);
  pending_.clear();
}

Task<> Exporter::SendPiece(uint64_t offset, std::string bytes) {
  Event event;
  event.set_offset(offset);
  event.mutable_file()->set_data(std::move(bytes));
  co_await host_->Send(event);
}

Task<> Exporter::SendUnused(const Extent& extent) {
  if (extent.length == 0) co_return;
  Event event;
  event.mutable_unused()->set_offset(extent.offset);
  event.mutable_unused()->set_length(extent.length);
  co_await host_->Send(event);
}

}  // namespace bulkhead::guest
