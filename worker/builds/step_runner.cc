#include "worker/builds/step_runner.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "templates/step_cache.h"
#include "worker/machines/settle.h"

namespace bulkhead {

Task<> StepRunner::Do(const recipe::Step& step) {
  switch (step.action) {
    case recipe::Step::Action::kRun:
      co_return co_await Run(step);
    case recipe::Step::Action::kCopy: {
      co_await machine_.Become("root", "/");
      guest::CopyOrder order = CopyTo(step.words.at(0));
      order.set_owner(step.user);
      if (step.files.size() > 1 && !order.destination().ends_with('/'))
        *order.mutable_destination() += '/';
      for (const recipe::Files& files : step.files) co_await Copy(step, files, order, step.mode);
      co_return;
    }
    case recipe::Step::Action::kMakeFolders:
      for (const std::string& folder : step.words) co_await machine_.Become(step.user, folder);
      co_return;
    case recipe::Step::Action::kHandOver: {
      co_await machine_.Become("", "/");
      guest::Request request;
      request.mutable_hand_over()->mutable_folders()->Assign(step.words.begin(), step.words.end());
      co_return co_await Instruct(machine_.machine(), request);
    }
  }
}

Task<> StepRunner::Run(const recipe::Step& step) {
  co_await machine_.Become(step.user, step.folder, step.variables);
  guest::Request request;
  for (const recipe::Mount& mount : step.mounts) {
    guest::Mounts::Mount place = mount.place;
    if (mount.files) place.set_source(co_await Fill(step, mount));
    *request.mutable_mounts()->add_mounts() = std::move(place);
  }
  if (request.has_mounts()) co_await Instruct(machine_.machine(), request);
  egress::Attachment* const cut_off = step.offline ? machine_.machine().egress() : nullptr;
  if (cut_off) co_await cut_off->ReplacePolicy(Egress());

  co_await machine_.Run(step.words);

  if (cut_off) co_await cut_off->ReplacePolicy(site_.recipe.egress());
  if (!request.has_mounts()) co_return;
  request.mutable_mounts()->clear_mounts();
  co_await Instruct(machine_.machine(), request);
}

Task<> StepRunner::Copy(const recipe::Step& step, const recipe::Files& files,
                        guest::CopyOrder order, std::string mode) {
  for (EntrySource& source : co_await inputs_.Open(step, files))
    co_await machine_.CopyIn(std::move(source), order, mode);
}

Task<std::string> StepRunner::Fill(const recipe::Step& step, const recipe::Mount& mount) {
  const std::string name =
      mount.cache.empty() ? Format("mount-{}", ++mounts_) : Sha256Hex("cache " + mount.cache);
  if (!mount.cache.empty()) {
    if (!caches_.insert(name).second) co_return name;
    const Path spool = site_.NewFile();
    StepCache stored(site_.context.contents, site_.key.tenant);
    if (!step.instruction.no_cache() && co_await stored.Load(name, spool)) {
      co_await machine_.CopyIn(ReadSpool(spool), CopyTo(name, /*in_scratch=*/true));
      RemoveTree(spool);
      co_return name;
    }
  }
  co_await Copy(step, *mount.files, CopyTo(name, /*in_scratch=*/true));
  co_return name;
}

Task<> StepRunner::SaveCaches() {
  for (const std::string& name : caches_) {
    if (const auto error = co_await Failure(SaveCache(name)))
      site_.log.Say(Format("a cache mount could not be kept: {}", error->what()));
  }
}

Task<> StepRunner::SaveCache(std::string name) {
  const Path spool = co_await machine_.CopyOut(SourceAt(name), /*in_scratch=*/true);
  StepCache stored(site_.context.contents, site_.key.tenant);
  SetFileSize(OpenFile(spool, O_WRONLY), (std::filesystem::file_size(spool) / 1_MiB + 1) * 1_MiB);
  co_await stored.Replace(name, spool);
  RemoveTree(spool);
}

}  // namespace bulkhead
