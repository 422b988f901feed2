#include "guest/files/survey.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "guest/files/draft.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {
namespace {

bool IsInImage(const Layers& layers, const std::string& path) {
  bool present = false;
  for (const Fd& image : layers.images) {
    if (struct stat status{}; fstatat(image.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
      present = !IsWhiteout(status);
  }
  return present;
}

}  // namespace

Task<> SendSurvey(const Layers& layers, MessageStream& host) {
  const std::string top = PathTo(layers.own) / "";
  Event event;
  std::error_code error;
  using Walk = std::filesystem::recursive_directory_iterator;
  for (Walk walk(top); walk != Walk(); walk.increment(error)) {
    const std::string path = walk->path().native().substr(top.size());
    struct stat status{};
    if (walk->path().filename().native().starts_with(kDraftPrefix) ||
        fstatat(layers.own.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    Mark& mark = *event.mutable_marks()->add_marks();
    mark.set_path('/' + path);
    mark.set_folder(S_ISDIR(status.st_mode));
    mark.set_hides(IsWhiteout(status));
    // A program can set a file's other times, but not this one.
    mark.set_stamp(Format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                          status.st_ctim.tv_nsec));
    mark.set_in_image(IsInImage(layers, path));
    if (event.marks().marks_size() < 128) continue;
    co_await host.Send(event);
    event.Clear();
  }
  if (error) Fail(Code::kConflict, "files changed as they were listed; try again");
  if (event.has_marks()) co_await host.Send(event);
}

}  // namespace bulkhead::guest
