#!/usr/bin/env bash
# Installs the nats-server that Bulkhead brings, unless it is cached, and prints the folder that has
# the program and its licences.
#
# No stable distribution's will do: before 2.14, a stream that once failed to write for lack of space
# goes on to drop messages that it acknowledges. So it is installed as a Go module.
#
# Usage: nats_server.sh CACHE_FOLDER
set -euo pipefail

readonly version=2.14.11 # As in the chart.
readonly go_version=1.27.5
readonly folder=${1:?Usage: tools/nats_server.sh CACHE_FOLDER}/nats-server-$version

install_server() {
  local work toolchain=golang.org/toolchain@v0.0.1-go$go_version.linux-amd64
  work=$(mktemp -d "$folder.XXXXXX")
  # shellcheck disable=SC2064 # The variable is gone when the trap runs.
  trap "rm -rf ${work@Q}" EXIT
  cd "$work"
  export GOPATH=$work GOMODCACHE=$work/modules GOCACHE=$work/cache GOBIN=$work/server
  export GOFLAGS=-modcacherw GOTOOLCHAIN=local CGO_ENABLED=0
  # Any Go can fetch a newer one and check its digest, but Debian 12's does not do so by itself.
  go mod download "$toolchain"
  export GOROOT=$GOMODCACHE/$toolchain
  chmod -R +x "$GOROOT/bin" "$GOROOT/pkg/tool"
  "$GOROOT/bin/go" install -trimpath -ldflags='-s -w' "github.com/nats-io/nats-server/v2@v$version"
  (cd "$GOMODCACHE" && find . -path '*@*/*/*' -prune -o -name LICENSE -print | sort | xargs tail -n +1) \
    >server/copyright
  server/nats-server --version
  sync server/*
  mv server "$folder"
}

mkdir -p "$1"
if [[ ! -d $folder ]]; then
  exec 9>"$folder.lock"
  flock 9 # Checkouts share the folder.
  [[ -d $folder ]] || install_server >&2
fi
echo "$folder"
