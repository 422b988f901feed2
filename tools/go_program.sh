#!/usr/bin/env bash
# Installs one of the Go programs that Bulkhead brings, unless it is cached, and prints the folder that
# has the program and its licences. No stable distribution's build of either will do.
#
# Usage: go_program.sh CACHE_FOLDER nats-server|runsc
set -euo pipefail

readonly usage='Usage: tools/go_program.sh CACHE_FOLDER nats-server|runsc'
readonly cache=${1:?$usage} name=${2:?$usage}
readonly go_version=1.27.5

case $name in
nats-server)
  # As in the chart. Before 2.14, a stream that once failed to write for lack of space goes on to drop
  # messages that it acknowledges.
  version=2.14.11
  package=github.com/nats-io/nats-server/v2
  ;;
runsc)
  # Debian 13's has no sudo, and crashes on some restores.
  version=0.0.0-20260527191743-a81fd9dd382e
  package=gvisor.dev/gvisor/runsc
  ;;
*) echo "$usage" >&2 && exit 2 ;;
esac
readonly folder=$cache/$name-$version

install_program() {
  local work toolchain=golang.org/toolchain@v0.0.1-go$go_version.linux-amd64
  work=$(mktemp -d "$folder.XXXXXX")
  # shellcheck disable=SC2064 # The variable is gone when the trap runs.
  trap "rm -rf ${work@Q}" EXIT
  cd "$work"
  export GOPATH=$work GOMODCACHE=$work/modules GOCACHE=$work/cache GOBIN=$work/program
  export GOFLAGS=-modcacherw GOTOOLCHAIN=local CGO_ENABLED=0
  # Any Go can fetch a newer one and check its digest, but Debian 12's does not do so by itself.
  go mod download "$toolchain"
  export GOROOT=$GOMODCACHE/$toolchain
  chmod -R +x "$GOROOT/bin" "$GOROOT/pkg/tool"
  # runsc takes its version from the last flag, and would have none. Any other program ignores it.
  "$GOROOT/bin/go" install -trimpath -ldflags="-s -w -X $package/version.version=$version" \
    "$package@v$version"
  (cd "$GOMODCACHE" && find . -path '*@*/*/*' -prune -o -name LICENSE -print | sort | xargs tail -n +1) \
    >program/copyright
  "program/$name" --version
  sync program/*
  mv program "$folder"
}

mkdir -p "$cache"
if [[ ! -d $folder ]]; then
  exec 9>"$folder.lock"
  flock 9 # Checkouts share the folder.
  [[ -d $folder ]] || install_program >&2
fi
echo "$folder"
