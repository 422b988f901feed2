#include "worker/builds/build_machine.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/offload.h"
#include "base/text/text.h"
#include "model/egress/policy.h"
#include "templates/recipe/context.h"
#include "worker/machines/layer_export.h"
#include "worker/machines/settle.h"
#include "worker/programs/program_client.h"

namespace bulkhead {
namespace {

std::string DenialsIn(const EgressReport& report) {
  std::string lines;
  for (int i = 0; i < std::min(report.denials_size(), 5); ++i) {
    const Denial& denial = report.denials(i);
    lines += "\nThe gateway denied " + denial.detail();
    if (!denial.allow().empty())
      lines += "; to admit it, add --allow " + ShellQuote(denial.allow());
  }
  return lines;
}

}  // namespace

Task<Path> BuildSite::Context(const std::string& upload) const {
  if (upload.empty()) Fail(Code::kInvalidArgument, "the build was sent no folder");
  const Path file = folder / ("upload-" + UploadId(upload).str());
  if (Exists(file)) co_return file;
  if (const auto error = co_await Failure(
          context.store.blobs->GetFile(UploadBlob(key.tenant, UploadId(upload)), file))) {
    if (error->code() != Code::kNotFound) throw Error(*error);
    Fail(Code::kInvalidArgument, "the upload has expired; build again");
  }
  co_return file;
}

Task<std::string> BuildSite::DigestOf(const std::string& upload,
                                      std::vector<std::string> sources) const {
  const Path file = co_await Context(upload);
  co_return co_await Offload([=] { return recipe::ContextReader(file, sources).Digest(); });
}

Task<Admission::Reserved> AwaitRoom(const BuildSite& site, Resources size) {
  Admission& admission = site.context.admission;
  if (!admission.Fits(size) && size.FitsIn(admission.Largest()))
    site.log.Say("waiting for the worker to have room");
  co_return co_await admission.AwaitRoom(site.key.tenant, size);
}

Task<BuildMachine> BuildMachine::Open(const BuildSite& site, Blueprint blueprint, bool online) {
  const WorkerContext& context = site.context;
  TemplateSettings& sizes = blueprint.settings;
  const Resources largest = context.admission.Largest();
  const uint32_t usual =
      std::min(context.config.templates().build_memory_mib(), largest.memory_mib);
  sizes.set_memory_mib(std::max(sizes.memory_mib(), usual / 2 * 2));
  sizes.set_disk_mib(context.config.templates().build_disk_mib());

  // Few builds come near the size of that disk.
  Resources size = SizeOf(sizes);
  size.disk_mib = std::min(size.disk_mib, largest.disk_mib);
  BuildMachine machine(site);
  machine.machine_ = co_await context.machines.Boot(co_await AwaitRoom(site, size), blueprint,
                                                    TemporaryFolder(site.folder.path()));
  if (online && egress::GrantsAnything(site.recipe.egress())) {
    co_await machine.machine_->AttachEgress(context.GatewayTerms(
        site.key.tenant, site.key.id.str(), ++site.machines, site.recipe.egress()));
  }
  co_return machine;
}

Task<> BuildMachine::Do(const recipe::Step& step) {
  const Instruction::Kind kind = step.instruction.kind();
  TemplateSettings surroundings;
  surroundings.set_user(kind == Instruction::COPY ? "root" : step.user);
  surroundings.set_workdir(step.folder);
  surroundings.mutable_env()->insert(step.variables.begin(), step.variables.end());

  co_await Settle(*machine_, surroundings);  // Which makes the folder, and so is all of WORKDIR.
  if (kind == Instruction::RUN) co_await Run(step.words);
  if (kind == Instruction::COPY) {
    co_await Copy(step.instruction.upload(), {step.words.begin(), step.words.end() - 1},
                  step.words.back(), step.user, step.mode);
  }
}

Task<> BuildMachine::Run(const std::vector<std::string>& command) {
  const auto log = [this](const guest::Event& event) -> Task<> {
    co_return site_->log.Output(event.stdout() + event.stderr());
  };
  const ProgramEnd end = co_await ProgramClient(*machine_, ForegroundSpawn(command)).Run({}, log);
  if (end.status.ok()) co_return;
  const std::string how = end.cost && end.cost->out_of_memory()
                              ? "ran out of memory; see templates.build_memory_mib"
                              : Format("exited with {}", end.status.code);
  const std::string tail = site_->log.Tail();
  const EgressReport report = co_await machine_->DetachEgress();
  Fail(Code::kInvalidArgument, "it {}{}{}{}", how, tail.empty() ? "" : ":\n", tail,
       DenialsIn(report));
}

Task<> BuildMachine::Copy(const std::string& upload, std::vector<std::string> sources,
                          const std::string& destination, const std::string& owner,
                          std::optional<uint32_t> mode) {
  const auto reader =
      std::make_shared<recipe::ContextReader>(co_await site_->Context(upload), std::move(sources));
  guest::Request request;
  request.set_copy(true);
  const auto agent = co_await machine_->Open(request);
  const auto send = [&]() -> Task<> {
    guest::CopyOrder order;
    order.set_destination(destination);
    order.set_owner(owner);
    co_await agent->Send(order);
    for (std::vector<guest::Entry> entries;
         !(entries = co_await Offload([reader] { return reader->Next(); })).empty();) {
      if (reader->files_named() > 1 && !destination.ends_with('/'))
        Fail(Code::kInvalidArgument, "with several files, the destination must end in a slash");
      for (guest::Entry& entry : entries) {
        if (mode && !entry.name().empty()) entry.set_mode((entry.mode() & S_IFMT) | *mode);
        if (co_await Failure(agent->Send(entry))) co_return;  // The agent's answer says why.
      }
    }
    agent->stream().CloseWrite();
  };
  co_await All(send(), NextEvent(*agent));
}

Task<> BuildMachine::Download(const std::string& path, const Path& file, uint64_t limit) {
  const auto agent = co_await machine_->Open(GuestFileRequest(guest::FileRequest::READ, path));
  const SharedFd output = Share(OpenFile(file, O_WRONLY | O_CREAT | O_TRUNC));
  uint64_t size = 0;
  while (std::optional<guest::Event> event = co_await NextEvent(*agent)) {
    size += event->file().data().size();
    if (size > limit) Fail(Code::kInvalidArgument, "{} is too large", path);
    co_await Offload([output, piece = event->file().data()] { WriteAll(output->get(), piece); });
  }
}

Task<> BuildMachine::Export(guest::Export source, const Path& layer) {
  return ExportLayer(*machine_, std::move(source), layer,
                     site_->context.config.templates().build_disk_mib() * 1_MiB);
}

}  // namespace bulkhead
