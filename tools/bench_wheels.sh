#!/usr/bin/env bash
# Downloads the wheels that the benchmark `work` installs, unless they are there already.
#
# Usage: bench_wheels.sh FOLDER
set -euo pipefail

# They are pure Python, so they fit any guest.
readonly pins=(pytest==8.3.4 iniconfig==2.0.0 packaging==24.2 pluggy==1.5.0 pygments==2.18.0
  docutils==0.21.2 idna==3.10 urllib3==2.2.3)
readonly folder=${1:?Usage: tools/bench_wheels.sh FOLDER}

[[ $(cat "$folder/pins" 2>/dev/null) != "${pins[*]}" ]] || exit 0
rm -rf "$folder"
python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
  --dest "$folder" "${pins[@]}"
echo "${pins[*]}" >"$folder/pins"
