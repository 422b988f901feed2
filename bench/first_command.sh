#!/usr/bin/env bash
# Times the README's first command for the release and for HEAD, each in a fresh Debian 12.
#
# Usage, as root: first_command.sh FOLDER
#
# FOLDER is left with each one's sources, root and log, in which every line has its second.
set -euo pipefail

checkout=$(realpath "$(dirname "$0")/..")
readonly checkout folder=$1 most_percent=60

# seconds_for NAME COMMIT
seconds_for() {
  local home=$folder/$1 line
  rm -rf --one-file-system "$home"
  mkdir -p "$home/sources"
  git -C "$checkout" -c safe.directory="$checkout" archive "$2" | tar --extract --directory "$home/sources"
  export BULKHEAD_TEST_CHECKOUT=$home/sources
  "$checkout/tests/install/in_distribution.sh" "$home/roots" bookworm true >&2
  SECONDS=0
  "$checkout/tests/install/in_distribution.sh" "$home/roots" bookworm ./dev run examples/hello.py 2>&1 |
    while read -r line; do echo "$SECONDS $line"; done >"$home/log" || { tail "$home/log" >&2 && exit 1; }
  echo "$SECONDS"
}

released=$(seconds_for release "$(grep -v '^#' "$checkout/tests/upgrade/releases.txt" | tail -n 1 | cut -d' ' -f1)")
echo "The release: $released s"
today=$(seconds_for today HEAD)
echo "HEAD: $today s, which is $((100 * today / released))% of that. The target is $most_percent%."
((100 * today <= most_percent * released))
