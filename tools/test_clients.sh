#!/usr/bin/env bash
# Installs the published clients that the tests drive Bulkhead with, unless they are there already.
#
#   FOLDER/python/bin/python    has the Python packages
#   FOLDER/node/bin/node        finds the JavaScript ones in FOLDER/node/node_modules
#   FOLDER/sdk                  has this checkout's own two, installed as docs/guides/clients.md says
#
# With --frameworks it adds FOLDER/frameworks and FOLDER/openai, two more Pythons that have agent
# frameworks. Those take micromamba, or a python3 of 3.12 or later.
#
# It needs python3-venv, and either micromamba or the distribution's nodejs and npm.
set -euo pipefail

readonly python_pins=(e2b==2.68.0 e2b-code-interpreter==2.11.15 mcp==2.4.1 nats-py==2.17.0
  openapi-spec-validator==0.9.0 opentelemetry-proto==1.46.2 opentelemetry-sdk==1.46.2)
readonly framework_pins=('harbor[e2b]==0.26.0' inspect-sandboxes==0.6.1 inspect-ai==0.3.299
  smolagents==1.26.0 e2b==2.68.0 e2b-code-interpreter==2.11.15
  daytona==0.242.0) # With a later one, none of inspect-sandboxes' providers loads.
readonly openai_pins=('openai-agents[e2b]==0.30.0') # It holds E2B's packages at older versions.
readonly node_pins=(e2b@2.62.1 @e2b/code-interpreter@2.9.1 playwright-core@1.66.1 axe-core@4.14.1)
readonly node_release=22 # The oldest that the E2B packages declare.

install_python() {
  local folder=$1
  shift
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
}

install_frameworks() {
  local folder=$1
  shift
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      python=3.12 pip
  else
    python3 -m venv "$folder"
  fi
  "$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile \
    --root-user-action=ignore "$@"
}

install_openai() { install_python "$@"; }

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

# From a copy, since npm builds in the source's folder.
install_sdk() {
  local folder=$1
  mkdir -p "$folder"
  tar -c -C "$sdk" --exclude dist . | tar -x -C "$folder" --one-top-level=source
  install_python "$folder" "$folder/source/python"
  echo '{"private": true}' >"$folder/package.json"
  PATH=$root/node/bin:$PATH npm install --prefix "$folder" --install-links --no-package-lock \
    --no-audit --no-fund --loglevel=error "$folder/source/typescript"
  rm -r "$folder/source"
}

# ensure NAME PIN...
ensure() {
  local name=$1 folder=$root/$1
  shift
  [[ $(cat "$folder/pins" 2>/dev/null) != "$*" ]] || return 0
  echo "==> Installing $*"
  rm -rf "$folder"
  "install_$name" "$folder" "$@"
  echo "$*" >"$folder/pins"
}

mkdir -p "${1:?Usage: tools/test_clients.sh FOLDER [--frameworks]}"
root=$(realpath "$1")
sdk=$(realpath "$(dirname "$0")/../sdk")
exec 9>"$root/lock"
flock 9 # Checkouts share the folder.
ensure python "${python_pins[@]}" >&2
ensure node "${node_pins[@]}" >&2
ensure sdk "sdk@$(find "$sdk" -type f -not -path '*/dist/*' -not -name '*.pyc' -print0 | sort -z |
  xargs -0 cat | sha256sum | cut -c1-12)" >&2
if [[ ${2:-} == --frameworks ]]; then
  ensure frameworks "${framework_pins[@]}" >&2
  ensure openai "${openai_pins[@]}" >&2
fi
