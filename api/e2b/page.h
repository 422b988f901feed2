// Lists in E2B's way: `limit` and `nextToken` in the query, and X-Next-Token in the reply.
#pragma once

#include <map>

#include "api/e2b/routes.h"

namespace bulkhead::e2b {

// A key that sorts by age, and stays valid as a token whatever is added or removed meanwhile.
inline std::string AgeKey(const google::protobuf::Timestamp& time, std::string_view id) {
  return Format("{:012}{:09}-{}", time.seconds(), time.nanos(), id);
}

enum class Order { kAscending, kDescending };

template <class Item>
HttpResponse PageResponse(const Call& call, const std::map<std::string, Item>& by_key,
                          Order order) {
  const uint64_t limit = std::clamp<uint64_t>(call.Number("limit", 100), 1, 1000);
  const std::string token = call.Text("nextToken").value_or("");
  const auto reply_from = [&](auto next, auto end) {
    std::vector<Item> page;
    for (; next != end && page.size() < limit; ++next) page.push_back(next->second);
    HttpResponse response = ArrayResponse(200, page);
    if (next != end) response.head.headers.Add("X-Next-Token", next->first);
    return response;
  };
  if (order == Order::kAscending) return reply_from(by_key.lower_bound(token), by_key.end());
  return reply_from(std::reverse_iterator(token.empty() ? by_key.end() : by_key.upper_bound(token)),
                    by_key.rend());
}

}  // namespace bulkhead::e2b
