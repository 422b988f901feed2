#!/usr/bin/env bash
# Builds the Dockerfile with Buildah, on a base that mmdebstrap makes, and runs a job in the image.
# It leaves FOLDER/images.tar, with that image and one that stands in for the chart's others.
#
# Usage, as root: build_image.sh FOLDER
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

here=$(realpath "$(dirname "$0")")
folder=$(realpath --canonicalize-missing "${1:?Usage: build_image.sh FOLDER}")
readonly here folder checkout=$here/../..
readonly policy=(--signature-policy "$folder/policy.json")
readonly container=(--isolation chroot --network host --ulimit nofile=4096:4096 --ulimit nproc=4096:4096)

say() { printf '==> %s\n' "$*" >&2; }

buildah() {
  command buildah --root "$folder/storage" --runroot "$folder/run" --storage-driver overlay \
    --registries-conf "$folder/registries.conf" "$@"
}

make_base() {
  local base
  mmdebstrap --variant=minbase --aptopt='Acquire::Check-Valid-Until "false"' \
    --dpkgopt=force-unsafe-io bookworm "$folder/base.tar"
  base=$(buildah from "${policy[@]}" scratch)
  buildah add --quiet "$base" "$folder/base.tar" /
  # A proxy between this machine and its mirrors may need them.
  buildah add --quiet "$base" /usr/local/share/ca-certificates /usr/local/share/ca-certificates
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
  buildah commit --quiet --rm "${policy[@]}" "$base" debian:12
  buildah tag debian:12 debian:12-slim
  rm "$folder/base.tar"
}

build() { buildah build --layers --pull=never "${policy[@]}" "${container[@]}" "$@"; }

# Of what the command $2 prints in the image $1.
digest_of() {
  local name
  name=$(buildah from --pull=never "${policy[@]}" "${container[@]}" "$1")
  buildah run --isolation chroot --user 0 "$name" bash -ec "$2" </dev/null | sha256sum
}

expect_new_binary() {
  local built installed
  built=$(digest_of package 'dpkg-deb --fsys-tarfile build/bulkhead_*.deb | tar -xO ./usr/bin/bulkhead')
  installed=$(digest_of bulkhead 'cat /usr/bin/bulkhead')
  [[ $built == "$installed" ]] || { say 'The image has the binary of an earlier build' && exit 1; }
}

run_a_job() {
  local name output
  name=$(buildah from --pull=never "${policy[@]}" "${container[@]}" servers)
  # The image's own user could not make a jail here, so this is as root, like the chart's worker.
  output=$(unshare --net bash -c 'ip link set lo up && buildah "$@"' - run --isolation chroot \
    --user 0 --cap-add=CAP_{SYS_ADMIN,SYS_CHROOT,NET_ADMIN,MKNOD,SYS_PTRACE} \
    "$name" bulkhead run -c 'print(6 * 7)' </dev/null) || true
  [[ $output == 42 ]] || { say "The job printed '$output', and not 42" && exit 1; }
}

export -f buildah
export folder
install -d -m 0700 "$folder" # Nobody updates the set-user-id programs in there.
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$folder/policy.json"
: >"$folder/registries.conf"
# Buildah insists on finding it, though no container gets a network of its own.
ln -sf /bin/false "$folder/netavark"
export CONTAINERS_CONF=$folder/containers.conf
printf '[engine]\nhelper_binaries_dir = ["%s"]\n' "$folder" >"$CONTAINERS_CONF"
buildah inspect --type image debian:12-slim >/dev/null 2>&1 || make_base

say 'Building the image'
build --tag package --target package "$checkout" # With a name, its layers are kept for the next time.
build --tag bulkhead "$checkout"
expect_new_binary
build --tag servers --build-context "weed=$(dirname "$(realpath "$(command -v weed)")")" \
  --file "$here/servers.Dockerfile" "$here"
say 'Running a job in it'
run_a_job

rm -rf "$folder/layout"
for image in bulkhead:latest servers:latest; do
  buildah push --quiet "${policy[@]}" "$image" "oci:$folder/layout:localhost/$image"
done
tar --create --remove-files --file "$folder/images.tar" --directory "$folder/layout" .
buildah rm --all >/dev/null
buildah rmi --prune >/dev/null
say 'The image works'
