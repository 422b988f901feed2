#include "snapshots/chunk_reader.h"

#include <algorithm>
#include <map>

#include "base/async/combinators.h"
#include "base/async/lanes.h"
#include "base/bytes.h"

namespace bulkhead {

Task<> ChunkReader::Read(std::vector<ChunkRef> chunks, Sink sink) {
  constexpr size_t kPacksAtOnce = 4;
  std::map<PackId, std::vector<Wanted>> by_pack;
  for (size_t i = 0; i < chunks.size(); ++i) by_pack[chunks[i].pack].push_back({i, chunks[i]});
  const auto read_on = [&]() -> Task<> {
    while (!by_pack.empty())
      co_await ReadFromPack(std::move(by_pack.extract(by_pack.begin()).mapped()), sink);
  };
  std::vector<Task<>> readers;
  std::generate_n(std::back_inserter(readers), std::min(by_pack.size(), kPacksAtOnce),
                  std::ref(read_on));
  if (!readers.empty()) co_await All(std::move(readers));
}

Task<std::string> ChunkReader::ReadOne(ChunkRef chunk) {
  const auto bytes = std::make_shared<std::string>();
  co_await Read({chunk}, [bytes](size_t, std::string_view read) { *bytes = read; });
  co_return std::move(*bytes);
}

Task<std::vector<NodeCache::Node>> ChunkReader::ReadNodes(std::vector<ChunkRef> chunks) {
  const auto nodes = std::make_shared<std::vector<NodeCache::Node>>(chunks.size());
  const auto positions = std::make_shared<std::vector<size_t>>();
  std::vector<ChunkRef> lacking;
  for (size_t i = 0; i < chunks.size(); ++i) {
    (*nodes)[i] = nodes_.Find(chunks[i]);
    if ((*nodes)[i]) continue;
    positions->push_back(i);
    lacking.push_back(chunks[i]);
  }
  co_await Read(std::move(lacking), [nodes, positions](size_t i, std::string_view node) {
    (*nodes)[(*positions)[i]] = std::make_shared<const std::string>(node);
  });
  for (const size_t i : *positions) nodes_.Put(chunks[i], (*nodes)[i]);
  co_return std::move(*nodes);
}

Task<> ChunkReader::CheckWholePack(PackId pack, size_t size, uint64_t checksum) {
  std::optional<std::string> bytes;
  const auto error = co_await Failure(
      StoreResult(packs_.blobs().GetRange(packs_.Whole(pack).blob(), 0, size), bytes));
  if (error && error->code() != Code::kNotFound) throw Error(*error);
  if (error && (co_await packs_.Locate(pack)).revision() == 0)
    co_await FailAsDamaged(pack, "missing");
  if (!error && ChecksumOf(*bytes) != checksum) co_await FailAsDamaged(pack, "corrupt");
}

// The collector may move the pack at any moment.
Task<> ChunkReader::ReadFromPack(std::vector<Wanted> wanted, const Sink& sink) {
  const PackId pack = wanted.front().chunk.pack;
  std::ranges::sort(wanted, {}, [](const Wanted& each) { return each.chunk.offset; });
  const auto* const known = compacted_.Find(pack);
  auto location = known ? *known : std::make_shared<const PackLocation>(packs_.Whole(pack));
  while (const auto error = co_await Failure(ReadFromBlob(*location, wanted, sink))) {
    if (error->code() == Code::kDataLoss) co_await FailAsDamaged(pack, "corrupt");
    if (error->code() != Code::kNotFound) throw Error(*error);
    const uint64_t tried = location->revision();
    location = std::make_shared<const PackLocation>(co_await packs_.Locate(pack));
    if (location->revision() <= tried) co_await FailAsDamaged(pack, "missing");
    compacted_.Put(pack, location);
  }
}

// With one read for each run of chunks that are near each other.
Task<> ChunkReader::ReadFromBlob(const PackLocation& location, std::vector<Wanted> wanted,
                                 const Sink& sink) {
  constexpr size_t kWidestGap = 64_KiB;
  for (Wanted& each : wanted) {
    const std::optional<uint64_t> at = location.Find({each.chunk.offset, each.chunk.size});
    if (!at) Fail(Code::kNotFound, "a chunk was collected");
    each.at = *at;
  }
  const auto end_of = [](const Wanted& each) { return each.at + each.chunk.size; };
  for (auto first = wanted.begin(); first != wanted.end();) {
    auto beyond = first + 1;
    while (beyond != wanted.end() && beyond->at <= end_of(beyond[-1]) + kWidestGap) ++beyond;
    std::vector<Wanted> run(first, beyond);
    first = beyond;
    const uint64_t start = run.front().at;
    const size_t length = end_of(run.back()) - start;
    std::string bytes = co_await packs_.blobs().GetRange(location.blob(), start, length);
    bytes.resize(length);  // What a pack that was cut short lacks then fails its check.
    const size_t work = run.size() * 2_KiB;
    co_await OffloadIfLarge(
        Lane::kComputing, work,
        [key = key_, run = std::move(run), bytes = std::move(bytes), start, sink] {
          for (const auto& [position, chunk, at] : run) {
            const auto plain =
                UnpackChunk(key, chunk, std::string_view(bytes).substr(at - start, chunk.size));
            if (!plain) Fail(Code::kDataLoss, "a chunk is damaged");
            sink(position, *plain);
          }
        });
  }
}

Task<> ChunkReader::FailAsDamaged(PackId pack, std::string_view how) {
  co_await packs_.NoteDamage(pack);
  Fail(Code::kDataLoss, "stored data cannot be read: its pack {} is {}", packs_.Whole(pack).blob(),
       how);
}

}  // namespace bulkhead
