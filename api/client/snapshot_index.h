// Finds the snapshots that users took, by name or a page at a time, without reading the others.
//
// It keeps a few bytes about each, and before each use reads the records that have changed since.
#pragma once

#include <map>

#include "base/async/sync.h"
#include "snapshots/catalog.h"

namespace bulkhead {

struct SnapshotQuery {
  std::string name;  // Or id.
  std::string sandbox_id;
  size_t limit = 1;
  std::string after;  // An earlier page's token.
};

struct SnapshotPage {
  std::vector<Snapshot> snapshots;  // Latest first.
  std::string next_token;
};

class SnapshotIndex {
 public:
  SnapshotIndex(Store& store, Tenant tenant) : catalog_(store), tenant_(std::move(tenant)) {}

  Task<SnapshotPage> List(SnapshotQuery query);

 private:
  struct Entry {
    bool Matches(const SnapshotQuery& query) const;

    std::string id;
    std::string name;
  };

  Task<> CatchUp();

  SnapshotCatalog catalog_;
  const Tenant tenant_;
  Semaphore catching_up_{1};
  uint64_t revision_ = 0;
  std::map<std::string, Entry, std::greater<>> entries_;  // By TokenByAge.
};

}  // namespace bulkhead
