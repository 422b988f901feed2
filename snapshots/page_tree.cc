#include "snapshots/page_tree.h"

#include <bit>

#include "base/bytes.h"
#include "base/error.h"

namespace bulkhead {
namespace {

constexpr uint32_t kFanOut = 32;
constexpr int kHeight = 6;  // For 4 TiB.

}  // namespace

Task<Digest> StorePageTree(std::vector<PageRef> pages, ChunkWriter& writer) {
  std::vector<PageRef> level = std::move(pages);
  if (level.empty()) co_return (co_await writer.Add({std::string(4, '\0')})).at(0);
  for (int height = 0; height < kHeight; ++height) {
    std::vector<PageRef> parents;
    std::vector<std::string> nodes;
    for (auto child = level.begin(); child != level.end();) {
      const uint32_t parent = parents.emplace_back(PageRef{child->number / kFanOut}).number;
      uint32_t mask = 0;
      std::string digests;
      for (; child != level.end() && child->number / kFanOut == parent; ++child) {
        mask |= 1U << (child->number % kFanOut);
        digests += child->digest.view();
      }
      AppendLittleEndian(nodes.emplace_back(), mask);
      nodes.back() += digests;
    }
    const std::vector<Digest> digests = co_await writer.Add(std::move(nodes));
    for (size_t i = 0; i < parents.size(); ++i) parents[i].digest = digests[i];
    level = std::move(parents);
  }
  co_return level.at(0).digest;
}

Task<std::vector<PageRef>> LoadPageTree(ChunkStore& store, Digest root, DigestSet* visited) {
  std::vector<PageRef> level = {{0, root}};
  for (int height = 0; height < kHeight; ++height) {
    if (visited)
      std::erase_if(level,
                    [&](const PageRef& node) { return !visited->insert(node.digest).second; });
    std::vector<Digest> digests(level.size());
    std::ranges::transform(level, digests.begin(), &PageRef::digest);
    const std::vector<std::string> nodes = co_await store.ReadAll(digests);

    std::vector<PageRef> children;
    for (size_t i = 0; i < nodes.size(); ++i) {
      std::string_view node = nodes[i];
      if (node.size() < 4) Fail(Code::kDataLoss, "a page tree is malformed");
      uint32_t mask = ReadLittleEndian<uint32_t>(node);
      for (node.remove_prefix(4); mask != 0; mask &= mask - 1, node.remove_prefix(sizeof(Digest))) {
        children.push_back({level[i].number * kFanOut + std::countr_zero(mask),
                            Digest::From(node.substr(0, sizeof(Digest)))});
      }
    }
    level = std::move(children);
  }
  co_return level;
}

}  // namespace bulkhead
