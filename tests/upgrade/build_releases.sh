#!/usr/bin/env bash
# Builds each release of releases.txt from git's history, unless it is cached, and prints its folder.
# That holds its sources, build/bulkhead, and servers/nats-server.
#
# Usage: build_releases.sh CACHE_FOLDER CXX_COMPILER
set -euo pipefail

here=$(realpath "$(dirname "$0")")
readonly here cache=$1 compiler=$2

unpack_sources() {
  local commit=$1 folder=$2
  if ! git -C "$here" cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "This clone lacks the release $commit. Run: git fetch --unshallow" >&2
    return 1
  fi
  rm -rf "$folder.draft"
  mkdir "$folder.draft"
  git -C "$here/../.." archive "$commit" | tar --extract --directory "$folder.draft"
  mv "$folder.draft" "$folder"
}

compile() {
  cmake -S "$1" -B "$1/build" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_CXX_COMPILER="$compiler"
  ninja -C "$1/build" -j "$(nproc)" bulkhead
}

unpack_nats_server() {
  local suite=$1 folder=$2 mirror
  # The Debian mirror that this machine uses. Elsewhere there is none, and mmdebstrap chooses.
  # shellcheck disable=SC2016 # apt expands it.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  rm -rf "$folder/debian"
  # This variant runs no package's scripts, so it needs neither root nor a chroot.
  mmdebstrap --quiet --mode=chrootless --skip=check/chrootless --variant=extract \
    --include=nats-server --aptopt='Acquire::Check-Valid-Until "false"' \
    "$suite" "$folder/debian" ${mirror:+"$mirror"}
  install -D "$folder/debian/usr/sbin/nats-server" "$folder/servers/nats-server"
  rm -rf "$folder/debian"
}

mkdir -p "$cache/releases"
exec 9>"$cache/releases/lock"
flock 9 # Checkouts share the folder.
while read -r -u 3 commit suite; do
  folder=$cache/releases/${commit:0:7}
  {
    [[ -d $folder ]] || unpack_sources "$commit" "$folder"
    [[ -x $folder/build/bulkhead ]] || compile "$folder"
    [[ -x $folder/servers/nats-server ]] || unpack_nats_server "$suite" "$folder"
    "$folder/templates/base_image.sh" "$cache" >/dev/null
    "$folder/build/bulkhead" prepare
  } >&2
  echo "$folder"
done 3< <(grep -v '^#' "$here/releases.txt")
