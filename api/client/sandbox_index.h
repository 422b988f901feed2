// Finds a page of a tenant's sandboxes without reading the others.
//
// It keeps a few bytes about each, and before each use reads the records that have changed since.
#pragma once

#include <map>

#include "base/async/sync.h"
#include "store/records/sandboxes.h"

namespace bulkhead {

// A place in a list, which stays valid whatever is added or removed meanwhile.
std::string TokenByAge(WallTime created_at, const std::string& id);

// E2B's clients name a template in more ways than ours do. This variable has the name that one
// used.
constexpr const char* kTemplateVariable = "E2B_TEMPLATE_ID";
std::string TemplateIdOf(const Sandbox& sandbox);

struct SandboxQuery {
  enum class Order { kById, kOldestFirst, kNewestFirst };

  std::map<std::string, std::string> metadata;
  std::optional<Sandbox::State> state;
  std::string of_template;
  std::string with_volume;
  std::string copied_from;  // The id of a sandbox, from one of whose snapshots it was made.
  WallTime created_since;
  Order order = Order::kById;
  size_t limit = 0;   // A page of large sandboxes is shorter.
  std::string after;  // An earlier page's token.
};

class SandboxIndex {
 public:
  explicit SandboxIndex(Bucket<SandboxRecord> records) : records_(std::move(records)) {}

  Task<SandboxList> List(const SandboxQuery& query);

 private:
  struct Entry {
    bool Matches(const SandboxQuery& query, const std::vector<size_t>& wanted_marks) const;

    std::string id;
    Sandbox::State state;
    WallTime created_at;
    std::vector<size_t> marks;  // Hashes of its metadata, source, template and volumes.
  };
  using Entries = std::map<std::string, std::shared_ptr<const Entry>>;

  Task<> CatchUp();
  void Note(const StoredSandbox& record);
  void Forget(const std::string& id);
  // The first `count` that seem to match, each with its token.
  std::vector<Entries::value_type> Candidates(const SandboxQuery& query, const std::string& after,
                                              size_t count) const;

  Bucket<SandboxRecord> records_;
  Semaphore catching_up_{1};
  uint64_t revision_ = 0;
  Entries by_id_;
  Entries by_age_;
};

}  // namespace bulkhead
