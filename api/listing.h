#pragma once

#include "api/json_reply.h"
#include "api/native/routes.h"

namespace bulkhead {

inline uint64_t PageLimit(const Call& call) {
  return std::clamp<uint64_t>(call.Number("limit", 100), 1, 1000);
}

// A route that reads many records, and so waits for memory first.
template <Task<HttpResponse> (*kHandler)(Call&)>
Task<HttpResponse> Listing(Call& call) {
  Reservation memory(call.http.memory());
  co_await memory.Grow(kListMemory);
  co_return co_await kHandler(call);
}

// The page that `limit` and `pageToken` ask for, latest first. `add` puts a record in the list.
template <class List, class Record>
Task<HttpResponse> ReplyWithLatest(Call& call, Bucket<Record> records,
                                   void (*add)(List&, const Record&)) {
  const size_t limit = std::clamp<uint64_t>(call.Number("limit", 50), 1, 100);
  auto found = co_await records.Before(call.Number("pageToken", UINT64_MAX), limit + 1);
  List list;
  if (found.size() > limit) {
    found.pop_back();
    list.set_next_page_token(std::to_string(found.back().revision));
  }
  for (const auto& record : found) add(list, record.value);
  co_return co_await Reply(200, std::move(list));
}

}  // namespace bulkhead
