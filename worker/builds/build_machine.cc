#include "worker/builds/build_machine.h"

#include <fcntl.h>

#include "base/async/offload.h"
#include "base/text/text.h"
#include "model/egress/policy.h"
#include "store/reserve.h"
#include "templates/recipe/file_mode.h"
#include "worker/machines/layer_export.h"
#include "worker/machines/settle.h"
#include "worker/programs/program_client.h"

namespace bulkhead {
namespace {

std::string DenialsIn(const EgressReport& report) {
  std::string lines;
  for (int i = 0; i < std::min(report.denials_size(), 5); ++i) {
    const Denial& denial = report.denials(i);
    lines += "\nThe gateway denied a connection: " + denial.detail();
    if (!denial.allow().empty())
      lines += "; to admit it, add --allow " + ShellQuote(denial.allow());
  }
  return lines;
}

}  // namespace

guest::CopyOrder CopyTo(const std::string& destination, bool in_scratch) {
  guest::CopyOrder order;
  order.set_destination(destination);
  order.set_in_scratch(in_scratch);
  return order;
}

guest::Sources SourceAt(const std::string& pattern) {
  guest::Sources sources;
  sources.add_patterns(pattern);
  return sources;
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
  machine.machine_ = co_await context.machines.Boot(co_await site.AwaitRoom(size), blueprint,
                                                    TemporaryFolder(site.folder.path()));
  if (online && egress::GrantsAnything(site.recipe.egress())) {
    co_await machine.machine_->AttachEgress(context.GatewayTerms(
        site.key.tenant, site.key.id.str(), ++site.machines, site.recipe.egress()));
  }
  co_return machine;
}

Task<BuildMachine> BuildMachine::OpenHelper(const BuildSite& site, std::string folder,
                                            bool online) {
  const WorkerContext& context = site.context;
  BuildMachine helper =
      co_await Open(site, BaseBlueprint(context.templates.base(), context.config.worker()), online);
  co_await helper.Become("root", std::move(folder));
  co_return helper;
}

Task<> BuildMachine::Become(std::string user, std::string folder,
                            std::map<std::string, std::string> variables) {
  guest::Request request;
  guest::Settle& settle = *request.mutable_settle();
  settle.set_user(std::move(user));
  settle.set_folder(std::move(folder));
  settle.mutable_env()->insert(variables.begin(), variables.end());
  settle.set_building(true);
  co_await Instruct(*machine_, request);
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
  const bool missed_network = !machine_->egress() && end.cost && end.cost->missed_network();
  const EgressReport report = co_await machine_->DetachEgress();
  Fail(Code::kInvalidArgument, "it {}{}{}{}", how, tail.empty() ? "" : ":\n", tail,
       missed_network ? "\nThe build has no network; to let it reach a host, add --allow HOST"
                      : DenialsIn(report));
}

Task<> BuildMachine::CopyIn(EntrySource source, guest::CopyOrder order, std::string mode) {
  const auto read = std::make_shared<EntrySource>(std::move(source));
  guest::Request request;
  request.set_copy(true);
  const auto agent = co_await machine_->Open(request);
  const auto send = [&]() -> Task<> {
    co_await agent->Send(order);
    for (guest::Entries batch;
         !(batch = co_await Offload([read] { return (*read)(); })).entries().empty();) {
      for (guest::Entry& entry : *batch.mutable_entries()) {
        if (!mode.empty() && !entry.name().empty())
          entry.set_mode(recipe::ChangeMode(entry.mode(), mode));
        if (co_await Failure(agent->Send(entry))) co_return;  // The agent's answer says why.
      }
    }
    agent->stream().CloseWrite();
  };
  co_await All(send(), NextEvent(*agent));
}

Task<Path> BuildMachine::CopyOut(guest::Sources sources, bool in_scratch) {
  guest::Request request;
  *request.mutable_copy_out()->mutable_sources() = std::move(sources);
  request.mutable_copy_out()->set_in_scratch(in_scratch);
  const auto agent = co_await machine_->Open(request);
  const Path path = site_->NewFile();
  const SharedFd spool = Share(OpenFile(path, O_WRONLY | O_CREAT));
  try {
    while (std::optional<guest::Event> event = co_await NextEvent(*agent)) {
      site_->spooled_bytes += event->ByteSizeLong();
      co_await Offload([spool, path, batch = std::move(*event->mutable_copied())] {
        RequireDiskSpace(path.parent_path(), batch.ByteSizeLong());
        AppendToSpool(*spool, batch);
      });
      if (site_->spooled_bytes > site_->most_bytes())
        Fail(Code::kInvalidArgument,
             "it copies more than {} MiB in all; see templates.build_disk_mib",
             site_->most_bytes() / 1_MiB);
    }
  } catch (const Refusal& refusal) {
    if (refusal.claimed() != Code::kNotFound) throw;
    Fail(Code::kInvalidArgument, "{} is not in what it copies from", refusal.what());
  }
  co_return path;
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
  return ExportLayer(*machine_, std::move(source), layer, site_->most_bytes());
}

}  // namespace bulkhead
