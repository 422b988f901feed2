#include "guest/interpreter/contexts.h"

#include "base/async/combinators.h"
#include "base/defer.h"
#include "base/text/text.h"
#include "guest/languages/python.h"
#include "guest/processes/standstill.h"

namespace bulkhead::guest {
namespace {

constexpr size_t kMostContexts = 64;

void CheckLanguage(std::string_view name) {
  if (std::ranges::count(Languages(), name) == 0) {
    Fail(Code::kInvalidArgument, "unknown language {}; available: {}", Quote(name),
         Join(Languages(), ", "));
  }
}

Task<> SendContext(Context context, MessageStream& host) {
  Event event;
  *event.mutable_context() = std::move(context);
  co_await host.Send(event);
}

// The host sends nothing after a request, so a read ends only when it has lost interest.
Task<> AwaitHangUp(MessageStream& host) { co_await Failure(host.Receive<Input>()); }

}  // namespace

Context Contexts::Entry::Describe() const {
  Context described = context;
  described.set_cwd(UserPath(context.cwd()));
  described.set_busy(busy);
  return described;
}

Contexts::Contexts() {
  for (const std::string_view language : Languages()) {
    Context& context = entries_.emplace_back(std::make_shared<Entry>())->context;
    context.set_id(std::string(language));
    context.set_language(std::string(language));
  }
}

Task<> Contexts::WarmUp(const Warm& warm) {
  const std::vector<std::string> modules(warm.preload().begin(), warm.preload().end());
  warm_ = std::make_shared<LanguageKernel>("python", defaults().folder, Environment(), modules);
  co_await warm_->AwaitReady();
}

Task<> Contexts::Serve(const ContextRequest& request, MessageStream& host) {
  if (request.kind() == ContextRequest::LIST) {
    for (const auto& entry : std::list(entries_)) co_await SendContext(entry->Describe(), host);
    co_return;
  }
  const std::shared_ptr<Entry> entry =
      request.kind() == ContextRequest::CREATE ? co_await Create(request) : Find(request.context());
  switch (request.kind()) {
    case ContextRequest::RESTART:
      if (entry->kernel) std::exchange(entry->kernel, nullptr)->Kill();
      co_await TakeTurn(*entry, request);
      break;
    case ContextRequest::REMOVE:
      Remove(entry);
      break;
    case ContextRequest::INTERRUPT:
      if (entry->kernel) entry->kernel->Interrupt();
      break;
    default:
      break;
  }
  co_await SendContext(entry->Describe(), host);
  if (request.kind() == ContextRequest::EXECUTE) co_await Execute(*entry, request, host);
}

std::shared_ptr<Contexts::Entry> Contexts::Find(const Context& wanted) const {
  if (wanted.id().empty()) CheckLanguage(wanted.language());
  const std::string& id = wanted.id().empty() ? wanted.language() : wanted.id();
  const auto found =
      std::ranges::find(entries_, id, [](const auto& entry) { return entry->context.id(); });
  if (found == entries_.end()) Fail(Code::kNotFound, "there is no context {}", Quote(id));
  return *found;
}

Task<std::shared_ptr<Contexts::Entry>> Contexts::Create(const ContextRequest& request) {
  CheckLanguage(request.context().language());
  if (entries_.size() >= kMostContexts)
    Fail(Code::kConflict, "a sandbox has at most {} contexts; remove some", kMostContexts);
  if (!Exists(UserPath(request.context().cwd())))
    Fail(Code::kInvalidArgument, "there is no folder {}", Quote(request.context().cwd()));
  const auto entry = std::make_shared<Entry>();
  entry->context = request.context();
  entries_.push_back(entry);
  if (const auto error = co_await Failure(TakeTurn(*entry, request))) {
    Remove(entry);
    throw Error(*error);
  }
  co_return entry;
}

// A language's default context is only emptied.
void Contexts::Remove(const std::shared_ptr<Entry>& entry) {
  if (entry->kernel) std::exchange(entry->kernel, nullptr)->Kill();
  entry->removed = entry->context.id() != entry->context.language();
  if (entry->removed) entries_.remove(entry);
}

Task<> Contexts::Execute(Entry& entry, const ContextRequest& cell, MessageStream& host) {
  if (entry.kernel && entry.kernel->ended()) {
    Event notice;
    notice.set_stderr("The context's process ended after the last cell; its state is lost.\n");
    co_await host.Send(notice);
  }
  std::optional<Semaphore::Permit> turn;
  if (co_await Race(StoreResult(TakeTurn(entry, cell), turn), AwaitHangUp(host)) == 1) co_return;
  const std::shared_ptr<LanguageKernel> kernel = entry.kernel;
  if (!kernel) Fail(Code::kConflict, "the context was restarted as the cell began; send it again");
  entry.busy = true;
  const Defer finish([&] {
    entry.busy = false;
    if (entry.kernel == kernel && kernel->ended()) entry.kernel.reset();  // The host has been told.
  });
  const auto interrupt_if_abandoned = [&]() -> Task<> {
    co_await AwaitHangUp(host);
    kernel->Interrupt();
    co_await Forever();
  };
  co_await Race(kernel->Run(cell, host), interrupt_if_abandoned());
}

Task<Semaphore::Permit> Contexts::TakeTurn(Entry& entry, const ContextRequest& request) {
  Semaphore::Permit turn = co_await entry.turn.Acquire();
  co_await Standstill::AwaitNone();
  if (entry.removed) Fail(Code::kNotFound, "context {} was removed", Quote(entry.context.id()));
  if (!entry.kernel || entry.kernel->ended())
    entry.kernel = StartKernel(entry.context, {request.env().begin(), request.env().end()});
  const std::shared_ptr<LanguageKernel> kernel = entry.kernel;  // A restart may drop it meanwhile.
  if (const auto error = co_await Failure(kernel->AwaitReady())) {
    entry.kernel.reset();
    throw Error(*error);
  }
  co_return turn;
}

std::shared_ptr<LanguageKernel> Contexts::StartKernel(const Context& context,
                                                      Environment variables) {
  const Path folder = UserPath(context.cwd());
  const auto is_read_at_start = [](const auto& entry) { return AffectsStartUp(entry.first); };
  if (warm_ && !warm_->ended() && context.language() == "python" && folder == UserPath("") &&
      warm_->account() == FindUser().account && std::ranges::none_of(variables, is_read_at_start)) {
    return std::move(warm_);
  }
  return std::make_shared<LanguageKernel>(context.language(), folder, std::move(variables));
}

}  // namespace bulkhead::guest
