#!/usr/bin/env bash
# Runs as root in a builder VM of `base`, never on the host. Unpacks an OCI image in the
# working folder: its files in root/, and what it says of itself in settings.json.
#
# Usage: import_image.sh scratch | SOURCE       where SOURCE is as skopeo takes it
set -euo pipefail

# Into an OCI layout whose layers are plain tar files. umoci cannot read zstd, and skopeo calls the
# layers of `docker save` gzipped when they are not, so the manifest is written here.
pull() {
  local blobs=layout/blobs/sha256 digest
  mkdir -p layout/blobs
  skopeo --insecure-policy --override-os linux --override-arch amd64 copy --remove-signatures \
    --retry-times 2 --format oci --dest-decompress -- "$1" "dir:$blobs"
  cp "$blobs/$(jq -r '.config.digest | ltrimstr("sha256:")' $blobs/manifest.json)" config.json
  # That has lost what only Docker's format can say, such as SHELL.
  skopeo --override-os linux --override-arch amd64 inspect --retry-times 2 --config --raw -- "$1" \
    >original.json
  [[ ! -s original.json ]] || mv original.json config.json
  jq '.layers[].mediaType = "application/vnd.oci.image.layer.v1.tar"' $blobs/manifest.json >manifest
  digest=$(sha256sum <manifest | cut -c1-64)
  cp manifest "$blobs/$digest"
  echo '{"imageLayoutVersion": "1.0.0"}' >layout/oci-layout
  cat >layout/index.json <<END
{"schemaVersion": 2, "manifests": [{"mediaType": "application/vnd.oci.image.manifest.v1+json",
 "digest": "sha256:$digest", "size": $(stat -c %s manifest),
 "annotations": {"org.opencontainers.image.ref.name": "image"}}]}
END
}

if [[ $1 == scratch ]]; then
  echo '{"architecture": "amd64"}' >config.json
else
  pull "$1"
fi

architecture=$(jq -r .architecture config.json)
if [[ $architecture != amd64 ]]; then
  echo "The image is for $architecture; it must be for amd64." >&2
  exit 1
fi
jq 'def otherwise($value): if . == null or . == "" then $value else . end;
    .config | {user: .User | otherwise("root"),
               workdir: .WorkingDir | otherwise("/"),
               env: [.Env[]? | capture("^(?<key>[^=]+)=(?<value>.*)$"; "s")] | from_entries,
               image: {entrypoint: .Entrypoint, cmd: .Cmd, shell: .Shell,
                       labels: (.Labels // {} | if tojson | length > 65536 then {} else . end),
                       exposedPorts: (.ExposedPorts // {} | keys)}}' \
  config.json >settings.json
jq -r '.config.OnBuild[]? | "This is not run: ONBUILD \(.)"' config.json

if [[ $1 != scratch ]]; then
  echo 'Unpacking'
  umoci --log warn raw unpack --image layout:image root
  rm -rf layout source
fi
# The agent mounts on these before anything can be written.
mkdir -p root/{dev,proc,run,sys}
chmod 0755 root
# So that the same image gives the same file, under whatever name it is pulled.
find root -type d -newer settings.json -exec touch --date=@0 root root/{dev,proc,run,sys} {} +
