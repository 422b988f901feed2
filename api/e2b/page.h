// Lists in E2B's way: `limit` and `nextToken` in the query, and X-Next-Token in the reply.
#pragma once

#include <map>

#include "api/e2b/routes.h"
#include "api/listing.h"

namespace bulkhead::e2b {

enum class Order { kAscending, kDescending };

template <class Item>
struct Page {
  HttpResponse WithToken(HttpResponse response) const {
    if (next_token) response.head.headers.Add("X-Next-Token", *next_token);
    return response;
  }

  std::vector<Item> items;
  std::optional<std::string> next_token;
};

template <class Item>
Page<Item> PageOf(const Call& call, const std::map<std::string, Item>& by_key, Order order) {
  const uint64_t limit = PageLimit(call);
  const std::string token = call.Text("nextToken").value_or("");
  const auto page_from = [&](auto next, auto end) {
    Page<Item> page;
    for (; next != end && page.items.size() < limit; ++next) page.items.push_back(next->second);
    if (next != end) page.next_token = next->first;
    return page;
  };
  if (order == Order::kAscending) return page_from(by_key.lower_bound(token), by_key.end());
  return page_from(std::reverse_iterator(token.empty() ? by_key.end() : by_key.upper_bound(token)),
                   by_key.rend());
}

template <class Item>
HttpResponse PageResponse(const Call& call, const std::map<std::string, Item>& by_key,
                          Order order) {
  const Page<Item> page = PageOf(call, by_key, order);
  return page.WithToken(ArrayResponse(200, page.items));
}

}  // namespace bulkhead::e2b
