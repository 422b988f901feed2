#!/usr/bin/env bash
# Puts a data set in one volume, has three jobs read it at once, and collects their results in
# another. Needs `bulkhead` on the PATH, and `source DIR/env`.
set -euo pipefail

shards=$(mktemp -d)
trap 'rm -rf "$shards"' EXIT
for shard in a b c; do seq 500 >"$shards/$shard.txt"; done

bulkhead volume create corpus >/dev/null
bulkhead volume create counts >/dev/null
bulkhead volume cp "$shards" corpus:shards

# Each job writes a file of its own, so their changes merge.
jobs=()
for shard in a b c; do
  bulkhead run -v corpus:/corpus:ro -v counts:/counts --lang bash \
    -c "wc -w </corpus/shards/$shard.txt >/counts/$shard" &
  jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job"; done

bulkhead run -v counts:/counts:ro -c '
from pathlib import Path
counts = [int(file.read_text()) for file in Path("/counts").iterdir()]
print(len(counts), "shards,", sum(counts), "words")'

bulkhead volume delete corpus
bulkhead volume delete counts
