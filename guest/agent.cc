#include "guest/agent.h"

#include <sys/resource.h>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/text/utf8.h"
#include "guest/builds/copy.h"
#include "guest/builds/hand_over.h"
#include "guest/builds/step_mounts.h"
#include "guest/dial.h"
#include "guest/egress/network.h"
#include "guest/files/files.h"
#include "guest/files/survey.h"
#include "guest/interpreter/contexts.h"
#include "guest/languages/parked.h"
#include "guest/layers/exporter.h"
#include "guest/platform/platform.h"
#include "guest/processes/meter.h"
#include "guest/processes/processes.h"
#include "guest/processes/standstill.h"
#include "guest/volumes/volumes.h"

namespace bulkhead::guest {
namespace {

void SetLimits() {
  const rlimit processes{kMostProcesses, kMostProcesses};
  const rlimit files{8192, 65536};
  Checked(setrlimit(RLIMIT_NPROC, &processes), "limit processes");
  Checked(setrlimit(RLIMIT_NOFILE, &files), "limit open files");
}

class Agent {
 public:
  explicit Agent(Layers layers) : layers_(std::move(layers)) {}

  Task<> Serve() {
    return All(platform().ServeChannel("control", link_), AcceptRequests(), platform().Tend());
  }

 private:
  Task<> AcceptRequests() {
    TaskSet requests;
    for (;;) requests.Spawn(Answer(co_await link_.Accept()));
  }

  Task<> Answer(std::unique_ptr<Stream> stream) {
    MessageStream host(std::move(stream), 4_MiB);
    Event reply;
    try {
      co_await Handle(co_await host.Expect<Request>(), host);
    } catch (const std::exception& error) {
      reply.set_failure(ToValidUtf8(error.what()));
      if (const auto* known = dynamic_cast<const Error*>(&error))
        reply.set_failure_code(std::string(CodeName(known->code())));
    }
    co_await Failure(host.Send(reply));
    host.stream().CloseWrite();
  }

  Task<> Handle(Request request, MessageStream& host) {
    if (request.has_spawn() || request.has_file()) co_await Standstill::AwaitNone();
    Standstill standstill;
    if (request.stop_programs()) co_await standstill.StopAll();
    switch (request.kind_case()) {
      case Request::kWarm:
        Volumes::Rehearse(parked_);
        if (request.warm().interpreter()) co_await contexts_.WarmUp(request.warm());
        co_return co_await parked_.Start(request.warm());
      case Request::kParkNode:
        co_return co_await parked_.node().Start();
      case Request::kRequireCommonJs:
        co_return co_await parked_.node().RequireCommonJs(request.require_common_js());
      case Request::kPrepare:
        platform().Reseed(request.prepare().entropy());
        co_return platform().SetClock(request.prepare().unix_nanos());
      case Request::kConnect:
        if (network_) co_return network_->Renew();
        network_.emplace(request.connect().ca_certificate());
        co_return;
      case Request::kSync:
        parked_.KeepOnlyForExec();
        co_return sync();
      case Request::kSpawn:
        AddNetworkVariables(*request.mutable_spawn()->mutable_spec()->mutable_env());
        co_return co_await processes_.Start(*request.mutable_spawn(), host);
      case Request::kListProcesses:
        co_return co_await processes_.List(host);
      case Request::kProcess:
        co_return co_await processes_.Serve(request.process(), host);
      case Request::kFile:
        parked_.NoteFileRequest(request.file());
        if (request.file().has_staging()) co_return co_await processes_.Stage(request.file(), host);
        co_return co_await ServeFileRequest(request.file(), layers_, host);
      case Request::kContext:
        parked_.Dismiss();
        AddNetworkVariables(*request.mutable_context()->mutable_env());
        co_return co_await contexts_.Serve(request.context(), host);
      case Request::kDial:
        co_return co_await ServeDial(request.dial(), host);
      case Request::kSurvey:
        parked_.KeepOnlyForExec();
        co_return co_await SendSurvey(layers_, host);
      case Request::kUsage:
        parked_.Dismiss();  // They would count as its memory.
        co_return co_await meter_.Report(host);
      case Request::kSettle:
        FurnishRoot(request.settle().building());
        co_return SetDefaults(request.settle());
      case Request::kExportLayer:
        co_return co_await exporter_.Send(request.export_layer(), host);
      case Request::kGrowDisk:
        co_return co_await platform().GrowDisk(layers_, request.grow_disk());
      case Request::kCopy:
        co_return co_await ReceiveCopy(host);
      case Request::kCopyOut:
        co_return co_await SendCopy(request.copy_out(), layers_, host);
      case Request::kMounts:
        co_return co_await mounts_.Replace(request.mounts());
      case Request::kHandOver:
        co_return HandOverFolders(request.hand_over(), layers_);
      case Request::kMountVolumes:
        co_return volumes_.MountAll(request.mount_volumes(), parked_);
      case Request::kSaveVolume:
        co_return co_await volumes_.Save(request.save_volume(), host);
      default:
        break;
    }
    Fail(Code::kInvalidArgument, "this VM's agent does not know the request");
  }

  // The program's own variables win.
  void AddNetworkVariables(google::protobuf::Map<std::string, std::string>& variables) const {
    if (network_) variables.insert(network_->variables().begin(), network_->variables().end());
  }

  Layers layers_;
  Link link_{Link::Side::kResponder, 1024};
  Parked parked_;
  Processes processes_{layers_, parked_};
  Meter meter_;
  Exporter exporter_{layers_};
  StepMounts mounts_;
  Volumes volumes_;
  Contexts contexts_;
  std::optional<Network> network_;
};

}  // namespace

Task<> RunAgent(Layers layers) {
  SetLimits();
  Agent agent(std::move(layers));
  co_await agent.Serve();
}

}  // namespace bulkhead::guest
