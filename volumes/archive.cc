#include "volumes/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/text/text.h"
#include "model/volume_spec.h"

namespace bulkhead {
namespace {

ErofsInode AttributesOf(archive_entry* entry) {
  return {.mode = static_cast<uint16_t>(archive_entry_mode(entry)),
          .uid = static_cast<uint32_t>(archive_entry_uid(entry)),
          .gid = static_cast<uint32_t>(archive_entry_gid(entry)),
          .modified = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)}};
}

}  // namespace

Task<> Archive::Stage(std::string_view tar, Stager& stager, VolumeTree& latest) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  // A warning is about a name that is not in the locale, which then stays as its bytes.
  const auto more = [&](int status) {
    if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY) {
      const char* const why = archive_error_string(reader.get());
      Fail(Code::kInvalidArgument, "the body is not a whole, uncompressed tar archive: {}",
           Quote(why ? why : ""));
    }
    return status != ARCHIVE_EOF;
  };
  const auto place = [&](const char* name) {
    return PathInVolume(JoinPath(folder_, name ? name : ""));
  };
  more(archive_read_support_format_tar(reader.get()));
  more(archive_read_open_memory(reader.get(), tar.data(), tar.size()));

  for (archive_entry* entry = nullptr; more(archive_read_next_header(reader.get(), &entry));) {
    Member member{place(archive_entry_pathname(entry)), AttributesOf(entry)};
    const mode_t mode = member.attributes.mode;
    if (const char* const other = archive_entry_hardlink(entry)) {
      member.same_as = place(other);
    } else if (S_ISLNK(mode)) {
      const char* const target = archive_entry_symlink(entry);
      member.contents = co_await stager.Add(CheckedLinkTarget(target ? target : ""));
    } else if (S_ISREG(mode)) {
      co_await stager.Begin({}, co_await latest.FileAt(member.path));
      const void* bytes = nullptr;
      size_t size = 0;
      for (la_int64_t offset = 0;
           more(archive_read_data_block(reader.get(), &bytes, &size, &offset));)
        co_await stager.Write(offset, {static_cast<const char*>(bytes), size});
      member.contents = co_await stager.End(archive_entry_size(entry));
    } else if (!S_ISDIR(mode) && !S_ISFIFO(mode)) {
      Fail(Code::kInvalidArgument, "{} is a device or a socket, which a volume cannot hold",
           Quote(member.path));
    }
    members_.push_back(std::move(member));
  }
}

Task<> Archive::Apply(VolumeEditor& volume, ChunkRef staged) const {
  for (Member member : members_) {
    member.contents.root = staged;
    if (member.same_as) {
      co_await volume.Link(member.path, (co_await volume.Get(*member.same_as)).number);
    } else {
      co_await volume.Put(member.path, member.attributes, member.contents);
    }
  }
}

}  // namespace bulkhead
