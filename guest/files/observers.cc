#include "guest/files/observers.h"

#include "base/async/combinators.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead::guest {
namespace {

constexpr size_t kMostUnreadNotices = 50'000;
constexpr size_t kMostKeptObservers = 100;

}  // namespace

Observer::Observer(const FileRequest& request)
    : actor_(request.user(), request.privileged()),
      folder_(WithoutLastSlash(actor_.Resolve(request.path()))),
      with_entries_(request.with_entries()),
      watch_(actor_, folder_, request.recursive()) {
  if (!std::filesystem::is_directory(folder_))
    Fail(Code::kInvalidArgument, "{} is not a folder", Quote(folder_.native()));
  collecting_.Spawn([this]() -> Task<> {
    failure_ = co_await Failure(Collect());
    changed_.Notify();
  });
}

Task<> Observer::Collect() {
  for (;;) {
    for (const FolderWatch::Change& change : co_await watch_.Next()) {
      Note(change.path, change.kind);
      if (change.filled) Note(change.path, Notice::WRITTEN);
    }
    changed_.Notify();
  }
}

void Observer::Note(const Path& path, Notice::Kind kind) {
  if (notices_.size() == kMostUnreadNotices)
    Fail(Code::kExhausted, "over {} changes went unread", kMostUnreadNotices);
  Notice& notice = notices_.emplace_back();
  notice.set_kind(kind);
  notice.set_name(ToValidUtf8(path.lexically_relative(folder_).native()));
  if (!with_entries_ || kind == Notice::REMOVED || kind == Notice::MOVED_AWAY) return;
  try {
    *notice.mutable_entry() = actor_.Inspect(path);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has gone again.
  }
}

Task<> Observer::Flush(MessageStream& host) {
  if (notices_.empty() && failure_) throw Error(*failure_);
  std::deque<Notice> batch = std::exchange(notices_, {});
  do {
    Event event;
    for (Notices& some = *event.mutable_notices(); !batch.empty() && some.notices_size() < 48;
         batch.pop_front()) {
      *some.add_notices() = std::move(batch.front());
    }
    co_await host.Send(event);
  } while (!batch.empty());
}

Task<> Observer::Report(MessageStream& host) {
  for (;;) {
    co_await Flush(host);
    while (notices_.empty() && !failure_) co_await changed_.Wait();
  }
}

void Observers::Start(const FileRequest& request) {
  if (by_name_.size() == kMostKeptObservers)
    Fail(Code::kExhausted, "the sandbox has {} watchers; stop some", kMostKeptObservers);
  by_name_[request.target()] = std::make_shared<Observer>(request);
}

Task<> Observers::Poll(const std::string& name, MessageStream& host) {
  const std::shared_ptr<Observer> observer = Find(name);  // It may be stopped meanwhile.
  co_await observer->Flush(host);
}

void Observers::Stop(const std::string& name) {
  Find(name);
  by_name_.erase(name);
}

std::shared_ptr<Observer> Observers::Find(const std::string& name) const {
  if (!by_name_.contains(name)) Fail(Code::kNotFound, "there is no watcher {}", Quote(name));
  return by_name_.at(name);
}

Observers& KeptObservers() {
  static auto* const observers = new Observers;
  return *observers;
}

}  // namespace bulkhead::guest
