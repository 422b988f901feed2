#include "worker/builds/build_site.h"

#include "base/async/offload.h"

namespace bulkhead {

Task<std::shared_ptr<const recipe::Context>> BuildSite::Context(const std::string& upload) const {
  if (upload.empty()) Fail(Code::kInvalidArgument, "the build was sent no folder");
  if (last_upload.first == upload) co_return last_upload.second;
  last_upload = {};
  const Path file = NewFile();
  const auto blob = co_await FindUpload(*context.store.blobs, key.tenant, UploadId(upload));
  if (!blob) Fail(Code::kInvalidArgument, "the upload has expired; build again");
  co_await context.store.blobs->GetFile(*blob, file);
  const auto unpacked = co_await Offload([file, limit = most_bytes()] {
    const auto files_of_upload = std::make_shared<const recipe::Context>(file, limit);
    RemoveTree(file);
    return files_of_upload;
  });
  last_upload = {upload, unpacked};
  co_return unpacked;
}

Task<EntrySource> BuildSite::Read(const std::string& upload, guest::Sources sources,
                                  EntryReader::Filter wanted) const {
  const std::shared_ptr<const FileTree> tree = co_await Context(upload);
  try {
    co_return co_await Offload([=]() -> EntrySource { return EntryReader(tree, sources, wanted); });
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
    Fail(Code::kInvalidArgument, "{} is not in the build's folder, or .dockerignore leaves it out",
         error.what());
  }
}

Task<Admission::Reserved> BuildSite::AwaitRoom(Resources size) const {
  Admission& admission = context.admission;
  if (!admission.Fits(size) && size.FitsIn(admission.Largest()))
    log.Say("waiting for the worker to have room");
  co_return co_await admission.AwaitRoom(key.tenant, size);
}

}  // namespace bulkhead
