#include "templates/initramfs.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/crypto.h"
#include "base/error.h"
#include "base/io/disk_image.h"
#include "base/io/erofs.h"
#include "base/text/text.h"

namespace bulkhead {

std::string_view GuestAgentBinary();

void WriteInitramfs(const Image& image, const std::vector<Path>& root, const Path& file) {
  const std::unique_ptr<archive, int (*)(archive*)> cpio(archive_write_new(), archive_write_free);
  const auto check = [&](la_ssize_t status) {
    if (status < 0)
      Fail(Code::kInternal, "cannot write an initramfs: {}", archive_error_string(cpio.get()));
  };
  const auto add = [&](const Path& name, mode_t mode, std::string_view contents) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), mode);
    archive_entry_set_nlink(entry.get(), 1);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(contents.size()));
    check(archive_write_header(cpio.get(), entry.get()));
    check(archive_write_data(cpio.get(), contents.data(), contents.size()));
  };
  check(archive_write_set_format_cpio_newc(cpio.get()));
  check(archive_write_open_filename(cpio.get(), file.c_str()));
  add("init", AE_IFREG | 0755, GuestAgentBinary());
  std::vector<std::string> fingerprints;
  std::ranges::transform(root, std::back_inserter(fingerprints), DiskFingerprint);
  add("images", AE_IFREG | 0644, Join(fingerprints, "\n"));
  for (const Path& folder : {image.modules(), image.more_modules()}) {
    add(folder.filename(), AE_IFDIR | 0755, {});
    for (const Path& part : std::filesystem::directory_iterator(folder))
      add(folder.filename() / part.filename(), AE_IFREG | 0644, ReadFile(part));
  }
  check(archive_write_close(cpio.get()));
}

void WriteAgentImage(const Path& file) {
  std::string agent(GuestAgentBinary());
  ErofsEntry root{.status = {.st_mode = S_IFDIR | 0755}};
  root.children.push_back({"init", {.st_mode = S_IFREG | 0755, .st_size = std::ssize(agent)}, 1});
  const uint64_t blocks = ErofsBlocksFor(agent.size());
  agent.resize(blocks * kErofsBlock);
  const ErofsMetadata metadata = DescribeErofs(root, 1 + blocks, std::string(16, '\0'));
  WriteFile(file, metadata.head + agent + metadata.tail, 0444);
}

std::string GuestAgentDigest() {
  static const std::string digest = Sha256Hex(GuestAgentBinary());
  return digest;
}

}  // namespace bulkhead
