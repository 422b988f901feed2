#!/usr/bin/env bash
# Installs the published clients that the tests drive Bulkhead with, unless they are there already.
#
#   FOLDER/python/bin/python    has the Python packages
#   FOLDER/node/bin/node        finds the JavaScript ones in FOLDER/node/node_modules
#
# It needs python3-venv, and either micromamba or the distribution's nodejs and npm.
set -euo pipefail

readonly python_pins=(e2b==2.68.0 e2b-code-interpreter==2.11.15 mcp==2.4.1 nats-py==2.17.0
  openapi-spec-validator==0.9.0)
readonly node_pins=(e2b@2.62.1 @e2b/code-interpreter@2.9.1)
readonly node_release=22 # The oldest that the E2B packages declare.

install_python() {
  local folder=$1
  shift
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
}

install_node() {
  local folder=$1 found
  shift
  found=$(node --print 'parseInt(process.versions.node)' 2>/dev/null || echo 0)
  if ((found < node_release)) && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      "nodejs=$node_release"
  elif ((found > 0)) && command -v npm >/dev/null; then
    mkdir -p "$folder/bin"
    ln -s "$(command -v node)" "$folder/bin/node"
  else
    echo 'The tests need Node.js: install the packages nodejs and npm.' >&2
    return 1
  fi
  echo '{"private": true}' >"$folder/package.json"
  PATH=$folder/bin:$PATH npm install --prefix "$folder" --save-exact --no-package-lock --no-audit \
    --no-fund --ignore-scripts --loglevel=error "$@"
}

# ensure LANGUAGE PIN...
ensure() {
  local language=$1 folder=$root/$1
  shift
  [[ $(cat "$folder/pins" 2>/dev/null) != "$*" ]] || return 0
  echo "==> Installing $*"
  rm -rf "$folder"
  "install_$language" "$folder" "$@"
  echo "$*" >"$folder/pins"
}

mkdir -p "${1:?Usage: tools/test_clients.sh FOLDER}"
root=$(realpath "$1")
exec 9>"$root/lock"
flock 9 # Checkouts share the folder.
ensure python "${python_pins[@]}" >&2
ensure node "${node_pins[@]}" >&2
