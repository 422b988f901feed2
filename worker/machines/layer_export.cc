#include "worker/machines/layer_export.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/offload.h"
#include "base/bytes.h"
#include "store/reserve.h"
#include "worker/programs/guest_request.h"

namespace bulkhead {
namespace {

// Holes count only here.
constexpr uint64_t kLongestLayer = uint64_t{1} << 40;

void TakePiece(const guest::Event& event, const Fd& image, const Path& file, uint64_t limit) {
  if (event.has_unused()) {
    Checked(fallocate(image.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      static_cast<off_t>(event.unused().offset()),
                      static_cast<off_t>(event.unused().length())),
            "clear what was deleted from a layer");
    return;
  }
  if (event.offset() > kLongestLayer || BytesOnDisk(PathToFd(image)) > limit)
    Fail(Code::kInvalidArgument, "the files take more than {} MiB", limit / 1_MiB);
  RequireDiskSpace(file.parent_path(), event.file().data().size());
  WriteAt(image.get(), event.offset(), event.file().data());
}

}  // namespace

Task<> ExportLayer(Machine& machine, guest::Export source, const Path& file, uint64_t limit) {
  const SharedFd image = Share(OpenFile(file, O_WRONLY | O_CREAT));
  guest::Request request;
  *request.mutable_export_layer() = std::move(source);
  const auto agent = co_await machine.Open(request);
  while (std::optional<guest::Event> event = co_await NextEvent(*agent))
    co_await Offload([=, piece = std::move(*event)] { TakePiece(piece, *image, file, limit); });
  // Sizes of disks are kept in MiB.
  SetFileSize(*image, (std::filesystem::file_size(file) + 1_MiB - 1) / 1_MiB * 1_MiB);
}

}  // namespace bulkhead
