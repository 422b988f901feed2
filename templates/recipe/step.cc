#include "templates/recipe/step.h"

#include "base/messages.h"
#include "base/text/format.h"
#include "base/text/text.h"

namespace bulkhead::recipe {

Files::Kind KindOfSource(std::string_view source) {
  if (source.starts_with('"')) source = source.substr(1, source.size() - 2);
  if (source.starts_with("http://") || source.starts_with("https://")) {
    return source.substr(0, source.find_first_of("?#")).ends_with(".git") ? Files::Kind::kRepository
                                                                          : Files::Kind::kDownload;
  }
  const bool is_git =
      source.starts_with("git@") || source.starts_with("git://") || source.starts_with("ssh://");
  return is_git ? Files::Kind::kRepository : Files::Kind::kContext;
}

std::string Step::Identity() const {
  std::string identity = Format("{} {} ", static_cast<int>(action), offline);
  const auto add = [&](std::string_view text) { identity += Format("{}:{}", text.size(), text); };
  for (const std::string& each : {user, folder, mode}) add(each);
  for (const auto& [name, value] : variables) add(Format("{}={}", name, value));
  identity += ';';
  for (const Mount& mount : mounts) add(ToCanonicalBinary(mount.place) + mount.cache);
  identity += ';';
  std::ranges::for_each(words, add);
  return identity;
}

std::vector<const Files*> Step::AllFiles() const {
  std::vector<const Files*> all;
  all.reserve(files.size() + mounts.size());
  for (const Files& each : files) all.push_back(&each);
  for (const Mount& mount : mounts) {
    if (mount.files) all.push_back(&*mount.files);
  }
  return all;
}

}  // namespace bulkhead::recipe
