// The files of a sandbox or of a volume, whose routes are alike.
#pragma once

#include "cli/api_client.h"
#include "schemas/workspace.pb.h"

namespace bulkhead {

// "NAME:PATH" is remote. A local name with a colon is written with a slash before it.
std::optional<std::pair<std::string, Path>> RemotePlace(const std::string& argument);

class RemoteFiles {
 public:
  // `owner` is the path of its route. `query` ends that of each request.
  explicit RemoteFiles(std::string owner, std::string query = {})
      : owner_(std::move(owner)), query_(std::move(query)) {}

  std::string Target(std::string_view action, const Path& path) const;
  ApiClient& api() { return api_; }

  // Where `cp` would put the local file or folder.
  Task<Path> PlaceFor(const Path& local, Path remote);
  Task<> CopyOut(const Path& remote, Path local, bool keep_times = false);
  Task<> PrintList(const Path& path, bool recursive, bool json);
  Task<> Remove(const Path& path, bool recursive);

 private:
  Task<std::optional<FileInfo>> Find(const Path& path);
  Task<> Download(const FileInfo& remote, const Path& folder, const Path& name, bool keep_times);

  std::string owner_;
  std::string query_;
  ApiClient api_{RequireApi()};
};

}  // namespace bulkhead
