#include "guest/files/survey.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "guest/files/draft.h"
#include "guest/files/pages.h"
#include "guest/platform/platform.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {
namespace {

bool IsInImage(const Layers& layers, const std::string& path) {
  bool present = false;
  for (const Fd& image : layers.images) {
    if (struct stat status{}; fstatat(image.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
      present = !IsWhiteout(status);
    else if (errno == ENOTDIR)  // This image removes a folder above it.
      present = false;
  }
  return present;
}

std::set<Path> NamesAt(const Fd& top, const Path& folder) {
  std::set<Path> names;
  std::error_code absent;
  for (const Path& entry : std::filesystem::directory_iterator(PathToFd(top) / folder, absent))
    names.insert(entry.filename());
  return names;
}

// A folder that was removed and made again hides what the images have in it, with no whiteouts.
std::set<Path> HiddenIn(const Layers& layers, const Path& folder) {
  std::set<Path> known = NamesAt(layers.merged, folder);
  known.merge(NamesAt(layers.own, folder));
  std::set<Path> hidden;
  for (const Fd& image : layers.images) {
    for (const Path& name : NamesAt(image, folder)) {
      if (!known.contains(name) && IsInImage(layers, folder / name)) hidden.insert(folder / name);
    }
  }
  return hidden;
}

// A program can set a file's other times, but not this one.
std::string StampOf(const Path& path, const struct stat& status) {
  std::string stamp = Format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                             status.st_ctim.tv_nsec);
  if (!S_ISREG(status.st_mode) || platform().dates_mapped_writes()) return stamp;
  return Format("{} {}", stamp, ContentsDigest::Of(path, status.st_size).value());
}

}  // namespace

Task<> SendSurvey(const Layers& layers, MessageStream& host) {
  const std::string top = PathToFd(layers.own) / "";
  Event event;
  const auto send_if_full = [&]() -> Task<> {
    if (event.marks().marks_size() == 128) co_await host.Send(std::exchange(event, {}));
  };
  std::error_code error;
  using Walk = std::filesystem::recursive_directory_iterator;
  for (Walk walk(top); walk != Walk(); walk.increment(error)) {
    const std::string path = walk->path().native().substr(top.size());
    struct stat status{};
    if (DraftName::IsHeld(walk->path().filename()) ||
        fstatat(layers.own.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    Mark& mark = *event.mutable_marks()->add_marks();
    mark.set_path('/' + path);
    mark.set_folder(S_ISDIR(status.st_mode));
    mark.set_hides(IsWhiteout(status));
    mark.set_stamp(StampOf(walk->path(), status));
    mark.set_in_image(IsInImage(layers, path));
    const bool may_hide = mark.folder() && mark.in_image();
    co_await send_if_full();
    for (const Path& hidden : may_hide ? HiddenIn(layers, path) : std::set<Path>()) {
      Mark& removal = *event.mutable_marks()->add_marks();
      removal.set_path('/' + hidden.native());
      removal.set_hides(true);
      removal.set_in_image(true);
      co_await send_if_full();
    }
  }
  if (error) Fail(Code::kConflict, "files changed as they were listed; try again");
  if (event.has_marks()) co_await host.Send(event);
}

}  // namespace bulkhead::guest
