#include "snapshots/page_tree.h"

#include <algorithm>
#include <bit>

namespace bulkhead {
namespace {

constexpr uint32_t kFanOut = Subtree::kFanOut;
constexpr uint32_t kPagesInTree = 1 << 30;  // Six levels, for 4 TiB.
constexpr size_t kNodesAtOnce = 1024;

template <class Visitor>
void ForEachChild(std::string_view node, Visitor visit) {
  uint32_t mask = node.size() < 4 ? 0 : ReadLittleEndian<uint32_t>(node);
  if (node.size() != 4 + std::popcount(mask) * sizeof(ChunkRef))
    Fail(Code::kDataLoss, "a page tree is malformed");
  for (node.remove_prefix(4); mask != 0; mask &= mask - 1, node.remove_prefix(sizeof(ChunkRef)))
    visit(std::countr_zero(mask), FromBytes<ChunkRef>(node.substr(0, sizeof(ChunkRef))));
}

// Each child spans `count` pages.
Task<std::vector<PageRef>> StoreParents(ChunkWriter& writer, const std::vector<PageRef>& children,
                                        uint32_t count) {
  const uint32_t span = count * kFanOut;
  std::vector<PageRef> parents;
  for (auto child = children.begin(); child != children.end();) {
    const size_t start = parents.size();
    std::vector<std::string> nodes;
    while (child != children.end() && nodes.size() < kNodesAtOnce) {
      const uint32_t first = parents.emplace_back(PageRef{child->number / span * span}).number;
      uint32_t mask = 0;
      std::string refs;
      for (; child != children.end() && child->number - first < span; ++child) {
        mask |= 1U << (child->number - first) / count;
        refs += BytesOf(child->chunk);
      }
      AppendLittleEndian(nodes.emplace_back(), mask);
      nodes.back() += refs;
    }
    const std::vector<ChunkRef> chunks = co_await writer.Add(nodes);
    for (size_t i = 0; i < chunks.size(); ++i) {
      parents[start + i].chunk = chunks[i];
      writer.reader().nodes().Put(chunks[i],
                                  std::make_shared<const std::string>(std::move(nodes[i])));
    }
  }
  co_return parents;
}

}  // namespace

Task<std::vector<PageRef>> WalkPageTree(ChunkReader& reader, ChunkRef root,
                                        std::function<bool(const Subtree&)> wanted) {
  std::vector<PageRef> level;  // Each by its first page.
  if (root && wanted({0, kPagesInTree, root})) level.push_back({0, root});
  for (uint32_t count = kPagesInTree / kFanOut; count > 0; count /= kFanOut) {
    std::vector<PageRef> children;
    for (size_t start = 0; start < level.size(); start += kNodesAtOnce) {
      std::vector<ChunkRef> chunks(std::min(kNodesAtOnce, level.size() - start));
      for (size_t i = 0; i < chunks.size(); ++i) chunks[i] = level[start + i].chunk;
      for (size_t i = start;
           const NodeCache::Node& node : co_await reader.ReadNodes(std::move(chunks))) {
        ForEachChild(*node, [&, first = level[i++].number](uint32_t place, const ChunkRef& chunk) {
          const Subtree child{first + place * count, count, chunk};
          if (wanted(child)) children.push_back({child.first, chunk});
        });
      }
    }
    level = std::move(children);
  }
  co_return level;
}

Task<std::vector<PageRef>> FindPages(ChunkReader& reader, ChunkRef root, Extent extent) {
  return WalkPageTree(reader, root, [extent](const Subtree& subtree) {
    const auto [offset, length] = subtree.extent();
    return offset < extent.offset + extent.length && extent.offset < offset + length;
  });
}

bool SpansAny(const Subtree& subtree, std::span<const PageRef> pages) {
  const auto next = std::ranges::lower_bound(pages, subtree.first, {}, &PageRef::number);
  return next != pages.end() && next->number - subtree.first < subtree.count;
}

Task<ChunkRef> UpdatePageTree(ChunkWriter& writer, ChunkRef root, std::vector<PageRef> changes) {
  if (changes.empty()) co_return root;
  std::map<uint32_t, std::vector<PageRef>> untouched;  // By the pages that each spans.
  co_await WalkPageTree(writer.reader(), root, [&](const Subtree& subtree) {
    const bool touched = SpansAny(subtree, changes);
    touched ? writer.Inherit(subtree.chunk)
            : untouched[subtree.count].push_back({subtree.first, subtree.chunk});
    return touched;
  });
  std::vector<PageRef> level = std::move(changes);
  std::erase_if(level, [](const PageRef& page) { return !page.chunk; });
  for (uint32_t count = 1; count < kPagesInTree; count *= kFanOut) {
    std::vector<PageRef> children;
    std::ranges::merge(level, untouched[count], std::back_inserter(children), {}, &PageRef::number,
                       &PageRef::number);
    level = co_await StoreParents(writer, children, count);
  }
  co_return level.empty() ? ChunkRef() : level.front().chunk;
}

}  // namespace bulkhead
