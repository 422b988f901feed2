// Finds whose token signed a URL.
//
// The SDKs' signed URLs name no sandbox, and a signature is a digest, so all that can be done is to
// try tokens. Anybody can ask for that. So a request gets two reads of the store and a fixed number
// of tries, on the newest sandboxes; all longer searches share a small part of one core.
#pragma once

#include "api/client/system.h"

namespace bulkhead::e2b {

class Signers {
 public:
  struct Signer {
    SandboxKey sandbox;
    std::string key_id;
  };
  using Signs = std::function<bool(const std::string& agent_token)>;

  explicit Signers(System& system) : system_(system) { tasks_.Spawn(KeepCurrent()); }

  // Among the tokens of that sandbox, or of all. It works on copies, so what it finds must be
  // checked against the store. kExhausted if too many long searches are waiting.
  Task<std::optional<Signer>> Find(std::optional<std::string> sandbox_id, const Signs& signs);

 private:
  // The directory and the keys, in memory.
  struct Copies;

  Task<> KeepCurrent();
  Task<> CatchUp(Copies& copies);
  Task<std::optional<Signer>> Search(const Copies& copies, const Signs& signs);

  System& system_;
  std::shared_ptr<Copies> copies_;
  Event loaded_;
  Semaphore places_{16};  // For long searches,
  Semaphore turn_{1};     // of which one runs.
  TaskSet tasks_;
};

}  // namespace bulkhead::e2b
