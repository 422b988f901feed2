#include "worker/volumes/drives.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/log.h"
#include "snapshots/page_fetcher.h"
#include "snapshots/pages.h"
#include "store/reserve.h"

namespace bulkhead {
namespace {

class ServedImage final : public ServedFile {
 public:
  ServedImage(std::string head, std::optional<PageFetcher::Source> pages)
      : head_(std::move(head)), pages_(std::move(pages)) {}

  uint64_t size() const override { return kVolumeDriveBytes; }

  void Read(Extent extent, Pending request) override {
    const Extent whole = WholePagesOf(extent);
    std::string bytes = head_.substr(std::min<uint64_t>(whole.offset, head_.size()));
    bytes.resize(whole.length);
    const auto answer = [=](std::string_view pages) {
      request->AnswerRead(pages.substr(extent.offset - whole.offset, extent.length));
    };
    pages_ ? pages_->Fetch(whole.offset, std::move(bytes), answer) : answer(bytes);
  }

 private:
  const std::string head_;
  const std::optional<PageFetcher::Source> pages_;
};

}  // namespace

Task<std::shared_ptr<const Drives::Drive>> Drives::Open(const Tenant& tenant,
                                                        VolumeCatalog::Version version) {
  std::erase_if(open_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Drive>& known = open_[tenant.str() + ' ' + version->content.disk()];
  const std::shared_ptr<Drive> drive = known.expired() ? std::make_shared<Drive>() : known.lock();
  known = drive;
  lingering_.Spawn([drive] { return Sleep(10s); });  // For the next job.

  const Semaphore::Permit turn = co_await drive->opening.Acquire();
  if (drive->source) co_return drive;
  Drive made;
  Offer(made, ImageHead(LabelOf(version->disk())), version);
  if (!CanServe()) {
    uint64_t bytes = 0;
    co_await WalkPageTree(*version->reader, version->disk(), [&](const Subtree& subtree) {
      bytes += subtree.is_page() ? kPageBytes : 0;
      return !subtree.is_page();
    });
    RequireDiskSpace(folder_, bytes);
    co_await LoadPages(*version->reader, version->disk(),
                       {Share(OpenFile(made.file, O_WRONLY)), 0, kVolumeDriveBytes});
  }
  drive->file = made.file;
  drive->source = made.source;
  co_return drive;
}

DriveFiles Drives::Blank() {
  if (!blank_.source) Offer(blank_, BlankImage(), nullptr);
  return {kVolumeDrives, blank_.file};
}

void Drives::Offer(Drive& drive, std::string head, VolumeCatalog::Version version) {
  if (!CanServe()) {
    const auto folder = std::make_shared<TemporaryFolder>(folder_, "volume-");
    drive.file = *folder / "image";
    const Fd file = OpenFile(drive.file, O_WRONLY | O_CREAT);
    WriteAll(file.get(), head);
    SetFileSize(file, kVolumeDriveBytes);
    drive.source =
        std::make_shared<std::pair<decltype(folder), VolumeCatalog::Version>>(folder, version);
    return;
  }
  const auto fetcher = version ? std::make_shared<PageFetcher>(*version) : nullptr;
  const std::shared_ptr<FileServer::Folder> folder = (*server_)->NewFolder();
  folder->Add("image",
              std::make_shared<ServedImage>(
                  std::move(head),
                  fetcher ? std::optional(fetcher->SourceOf(version->disk())) : std::nullopt));
  drive.file = folder->path() / "image";
  drive.source = std::make_shared<std::pair<decltype(folder), decltype(fetcher)>>(folder, fetcher);
}

bool Drives::CanServe() {
  try {
    if (!server_) server_ = std::make_unique<FileServer>();
  } catch (const Error& error) {
    LogWarning("volumes are copied whole before they are mounted", {{"error", error.what()}});
    server_ = nullptr;
  }
  return *server_ != nullptr;
}

}  // namespace bulkhead
