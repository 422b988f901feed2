#include "api/client/revocations.h"

#include "base/async/task_set.h"

namespace bulkhead {

class Revocations::Watch {
 public:
  Watch(Revocations& owner, Credential credential)
      : owner_(owner), credential_(std::move(credential)) {
    tasks_.Spawn(KeepChecking());
  }
  ~Watch() { owner_.watches_.erase(credential_); }

  void CheckNow() {
    in_doubt_ = true;
    doubted_.Notify();
  }

  Task<> Run(Task<> work) {
    // Checked first, because a race would let the work begin.
    if (revoked_.is_set() || co_await Race(std::move(work), revoked_.Wait()) == 1)
      Fail(Code::kUnauthenticated,
           "the API key or token was revoked, expired or suspended during the request");
  }

 private:
  Task<> KeepChecking() {
    // While the store cannot say, requests go on: an outage revokes nothing.
    for (std::optional<bool> good; good.value_or(true);) {
      if (!in_doubt_) co_await Within(owner_.recheck_, doubted_);
      in_doubt_ = false;
      co_await Failure(StoreResult(owner_.IsGood(credential_), good));
    }
    revoked_.Set();
  }

  Revocations& owner_;
  Credential credential_;
  bool in_doubt_ = false;
  Signal doubted_;
  Event revoked_;
  TaskSet tasks_;
};

Revocations::Revocations(Callers& callers, ApiKeys& keys, Sandboxes& sandboxes, Duration recheck)
    : callers_(callers),
      sandboxes_(sandboxes),
      recheck_(recheck),
      notices_(keys.WatchRevocations([this](const ApiKey& key) {
        for (const auto& [credential, watch] : watches_) {
          const bool may_be_its = credential.key_id.empty()
                                      ? credential.tenant.str() == key.tenant()
                                      : credential.key_id == key.id();
          if (may_be_its) watch.lock()->CheckNow();
        }
      })) {}

Task<HttpResponse> Revocations::Guard(const Caller& caller, Task<HttpResponse> reply) {
  return Guard(Credential{caller.tenant, caller.key_id}, std::move(reply));
}

Task<HttpResponse> Revocations::Guard(const Caller& holder, const Sandbox& stored,
                                      Task<HttpResponse> reply) {
  // Its seeds are only ever replaced together.
  return Guard(Credential{holder.tenant, holder.key_id, stored.id(), stored.access_token()},
               std::move(reply));
}

Task<HttpResponse> Revocations::Guard(Credential credential, Task<HttpResponse> reply) {
  std::shared_ptr<Watch> watch = watches_[credential].lock();
  if (!watch) watches_[credential] = watch = std::make_shared<Watch>(*this, credential);
  std::optional<HttpResponse> response;
  co_await watch->Run(StoreResult(std::move(reply), response));
  if (response->stream) {
    response->stream = [watch, stream = std::move(response->stream)](
                           const HttpResponse::Emit& emit) { return watch->Run(stream(emit)); };
  }
  if (response->take_over) {
    response->take_over = [watch, take_over = std::move(response->take_over)](BufferedReader& input,
                                                                              Stream& client) {
      return watch->Run(take_over(input, client));
    };
  }
  co_return std::move(*response);
}

Task<bool> Revocations::IsGood(const Credential& credential) {
  if (!co_await callers_.Find(credential.tenant, credential.key_id)) co_return false;
  if (credential.sandbox_id.empty()) co_return true;
  // A request for a sandbox that has gone fails by itself, and says so.
  const auto record =
      co_await sandboxes_.Find({credential.tenant, SandboxId(credential.sandbox_id)});
  co_return !record || record->value.sandbox().access_token() == credential.seed;
}

}  // namespace bulkhead
