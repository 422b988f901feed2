#!/usr/bin/env bash
# Unpacks the nats-server of a Debian suite, unless it is cached, and prints the folder that has it.
#
# Usage: debian_nats_server.sh CACHE_FOLDER SUITE
set -euo pipefail

readonly suite=${2:?Usage: debian_nats_server.sh CACHE_FOLDER SUITE}
readonly folder=$1/nats-server-$suite

# The Debian mirror that this machine uses. Elsewhere there is none, and mmdebstrap chooses.
debian_source() {
  # shellcheck disable=SC2016 # apt expands it.
  apt-get indextargets --format "deb \$(REPO_URI) $suite main" \
    'Origin: Debian' 'Label: Debian' 'Identifier: Packages' | sed -n 1p
}

unpack() {
  local work sources
  work=$(mktemp -d "$folder.XXXXXX")
  # shellcheck disable=SC2064 # The variable is gone when the trap runs.
  trap "rm -rf ${work@Q}" EXIT
  mapfile -t sources < <(debian_source)
  # This variant runs no package's scripts, so it needs neither root nor a chroot.
  mmdebstrap --quiet --mode=chrootless --skip=check/chrootless --variant=extract \
    --include=nats-server --aptopt='Acquire::Check-Valid-Until "false"' \
    --aptopt='Acquire::Retries "3"' "$suite" "$work/root" "${sources[@]}"
  mkdir "$work/server"
  mv "$work/root/usr/sbin/nats-server" "$work/server"
  "$work/server/nats-server" --version
  sync --file-system "$work"
  mv "$work/server" "$folder"
}

mkdir -p "$1"
if [[ ! -d $folder ]]; then
  exec 9>"$folder.lock"
  flock 9 # Checkouts share the folder.
  [[ -d $folder ]] || unpack >&2
fi
echo "$folder"
