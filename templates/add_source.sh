#!/usr/bin/env bash
# Runs as root in a builder VM of `base`, never on the host. Gets one source of an ADD, and leaves it
# in out/, as one file or one folder.
#
# Usage: add_source.sh download URL CHECKSUM UNPACKS NAME
#        add_source.sh clone URL[#REF[:FOLDER]] COMMIT KEEPS_GIT_FOLDER
#        add_source.sh unpack                 for the file in in/
set -euo pipefail
shopt -s dotglob

fail() { echo "$*" >&2 && exit 1; }

unpack() {
  local file
  for file in in/*; do
    # Tar takes a short file of any kind for an empty archive.
    if [[ -n $(tar --list --file "$file" 2>/dev/null | head -c 1) ]]; then
      mkdir -p out/files
      tar --extract --file "$file" --directory out/files --numeric-owner --xattrs --xattrs-include='*'
    else
      mv "$file" out
    fi
  done
}

download() {
  local url=$1 checksum=$2 unpacks=$3 file=in/$4 found
  curl --silent --show-error --fail --location --globoff --remote-time --retry 2 \
    --proto '=http,https' --output "$file" --url "$url"
  chmod 0600 "$file"
  if [[ -n $checksum ]]; then
    [[ $checksum =~ ^sha(256|384|512): ]] || fail 'The checksum must begin with sha256:.'
    found=${checksum%%:*}:$("${checksum%%:*}sum" <"$file" | cut -d ' ' -f 1)
    [[ $found == "${checksum,,}" ]] || fail "Its checksum is $found."
  fi
  if [[ $unpacks == true ]]; then unpack; else mv "$file" out; fi
}

clone() {
  local url=${1%%#*} commit=$2 keeps_git_folder=$3 reference folder
  IFS=: read -r reference folder <<<"${1:${#url}+1}"
  git init --quiet --initial-branch=master in/clone
  git -C in/clone remote add -- origin "$url"
  git -C in/clone fetch --quiet --depth 1 -- origin "${reference:-HEAD}"
  git -C in/clone checkout --quiet --detach FETCH_HEAD
  [[ $(git -C in/clone rev-parse HEAD) == "$commit"* ]] ||
    fail "Its commit is $(git -C in/clone rev-parse HEAD)."
  git -C in/clone submodule --quiet update --init --recursive --depth 1
  [[ $keeps_git_folder == true ]] || find in/clone -name .git -prune -exec rm -rf {} +
  mv "in/clone/$folder" out/files
}

rm -rf out
mkdir -p in out
case $1 in
download) download "${@:2}" ;;
clone) clone "${@:2}" ;;
unpack) unpack ;;
esac
rm -rf in
