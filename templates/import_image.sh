#!/usr/bin/env bash
# Runs as root in a builder VM of `base`, never on the host. Turns an OCI image into two files in
# the working folder: root.erofs, and settings.json with its variables, user and working folder.
#
# Usage: import_image.sh scratch | SOURCE       where SOURCE is as skopeo takes it
set -euo pipefail

if [[ $1 == scratch ]]; then
  mkdir root
  echo '{"architecture": "amd64"}' >config.json
else
  skopeo --insecure-policy --override-os linux --override-arch amd64 copy --remove-signatures \
    --retry-times 2 --dest-oci-accept-uncompressed-layers -- "$1" oci:layout:image
  skopeo inspect --config oci:layout:image >config.json
fi

architecture=$(jq -r .architecture config.json)
if [[ $architecture != amd64 ]]; then
  echo "The image is for $architecture; it must be for amd64." >&2
  exit 1
fi
jq 'def otherwise($value): if . == null or . == "" then $value else . end;
    .config | {user: .User | otherwise("root"),
               workdir: .WorkingDir | otherwise("/"),
               env: [.Env[]? | capture("^(?<key>[^=]+)=(?<value>.*)$"; "s")] | from_entries}' \
  config.json >settings.json

if [[ $1 != scratch ]]; then
  echo 'Unpacking'
  umoci raw unpack --image layout:image root
  rm -rf layout source
fi
# The agent mounts on these before anything can be written.
mkdir -p root/{dev,proc,run,sys}
chmod 0755 root
mkfs.erofs --quiet root.erofs root
