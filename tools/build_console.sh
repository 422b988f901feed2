#!/usr/bin/env bash
# Builds the web console into FOLDER, unless that is up to date. It needs npm.
set -euo pipefail

folder=$(realpath --canonicalize-missing "${1:?Usage: tools/build_console.sh FOLDER}")
cd "$(dirname "$0")/../console"
exec 9<package.json
flock 9

if ! cmp --silent package-lock.json node_modules/pins; then
  echo "==> Installing the console's libraries" >&2
  npm ci --no-audit --no-fund --ignore-scripts --loglevel=error >&2
  cp package-lock.json node_modules/pins
fi
if [[ ! -f $folder/index.html ||
  -n $(find . ../sdk/typescript/src -name node_modules -prune -o -newer "$folder/index.html" -print) ]]; then
  node build.mjs "$folder"
fi
