#include "cli/commands/volume_upload.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include <set>

#include "base/bytes.h"
#include "base/text/text.h"
#include "cli/terminal/terminal.h"
#include "volumes/image.h"

namespace bulkhead {
namespace {

constexpr size_t kBatchBytes = 16_MiB;
constexpr size_t kLargestInBatch = 4_MiB;

class VolumeUpload {
 public:
  explicit VolumeUpload(RemoteFiles& volume) : volume_(volume) {}

  Task<> Add(const Path& local, const Path& remote) {
    struct stat status{};
    Checked(lstat(local.c_str(), &status), "read " + Quote(local.native()));
    const mode_t mode = status.st_mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
      co_return Complain(
          Format("skipped {}: it is not a file, folder or link", Quote(local.native())));

    const Path& first_name =
        !S_ISDIR(mode) && status.st_nlink > 1
            ? first_names_.try_emplace({status.st_dev, status.st_ino}, remote).first->second
            : remote;
    if (S_ISREG(mode) && first_name == remote &&
        std::cmp_greater(status.st_size, kLargestInBatch)) {
      co_await volume_.api().Upload(Format("{}&mode={:o}&modifiedAt={}", volume_.Target("", remote),
                                           mode, std::max<time_t>(status.st_mtime, 0)),
                                    OpenFile(local, O_RDONLY));
    } else {
      Pack(local, remote, status, first_name);
      if (tar_.size() >= kBatchBytes) co_await Flush();
    }
    if (!S_ISDIR(mode)) co_return;
    for (const Path& entry : std::set<Path>(std::filesystem::directory_iterator(local), {}))
      co_await Add(entry, remote / entry.filename());
  }

  Task<> Flush() {
    if (!writer_) co_return;
    writer_.reset();
    co_await volume_.api().Call<FileInfo>("POST", volume_.Target("/unpack", "/"),
                                          std::exchange(tar_, {}));
  }

 private:
  void Pack(const Path& local, const Path& remote, const struct stat& status,
            const Path& first_name) {
    if (!writer_) Begin();
    const bool has_contents = S_ISREG(status.st_mode) && first_name == remote;
    const std::string contents = has_contents ? ReadFile(local, 2 * kLargestInBatch) : "";
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_copy_stat(entry.get(), &status);
    archive_entry_set_pathname(entry.get(), ("." / remote).c_str());
    archive_entry_set_size(entry.get(), std::ssize(contents));
    archive_entry_set_uid(entry.get(), kUsualOwner);
    archive_entry_set_gid(entry.get(), kUsualOwner);
    if (first_name != remote) {
      archive_entry_set_hardlink(entry.get(), first_name.c_str());
    } else if (S_ISLNK(status.st_mode)) {
      archive_entry_set_symlink(entry.get(), std::filesystem::read_symlink(local).c_str());
    }
    Check(archive_write_header(writer_.get(), entry.get()));
    Check(archive_write_data(writer_.get(), contents.data(), contents.size()));
  }

  // GNU's format takes names as bytes, whatever the locale.
  void Begin() {
    writer_.reset(archive_write_new());
    Check(archive_write_set_format_gnutar(writer_.get()));
    const auto append = [](archive*, void* tar, const void* bytes, size_t size) {
      static_cast<std::string*>(tar)->append(static_cast<const char*>(bytes), size);
      return static_cast<la_ssize_t>(size);
    };
    Check(archive_write_open(writer_.get(), &tar_, nullptr, append, nullptr));
  }

  void Check(la_ssize_t status) const {
    if (status < 0)
      Fail(Code::kInternal, "cannot pack the files: {}", archive_error_string(writer_.get()));
  }

  RemoteFiles& volume_;
  std::string tar_;
  std::unique_ptr<archive, int (*)(archive*)> writer_{nullptr, archive_write_free};
  std::map<std::pair<dev_t, ino_t>, Path> first_names_;
};

}  // namespace

Task<> UploadToVolume(RemoteFiles& volume, Path local, Path remote) {
  VolumeUpload upload(volume);
  co_await upload.Add(local, remote.relative_path());
  co_await upload.Flush();
}

}  // namespace bulkhead
