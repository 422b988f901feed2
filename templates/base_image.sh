#!/usr/bin/env bash
# Builds the image of the `base` template, unless it is cached, and prints its folder:
#
#   root.erofs   Debian with bash, Python, Node, git, curl and the account `user`
#   vmlinux      Debian's cloud kernel, unpacked so that a VMM can enter it directly
#   modules/     the modules the agent needs to reach its root, named in loading order
#
# Usage: base_image.sh [--cached] CACHE_FOLDER
#
# With --cached it builds nothing, and fails if it would have to.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

readonly packages=(
  bash ca-certificates curl git iproute2 jq less nodejs npm openssh-client procps
  python-is-python3 python3 python3-pip python3-venv sudo tzdata unzip xz-utils
  skopeo umoci # With these a guest unpacks an OCI image.
)
readonly modules=(virtio_mmio virtio_blk virtio_console vmw_vsock_virtio_transport erofs ext4 overlay)

# The Debian mirrors that this machine uses. Elsewhere the list is empty and mmdebstrap chooses.
debian_sources() {
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' \
    'Origin: Debian' 'Component: main' 'Identifier: Packages' |
    grep -E " $1(-security|-updates)? main$" | sort -u || true
}

install_root() {
  local root=$1 suite=bookworm sources
  if grep -qx ID=debian /etc/os-release; then
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  fi
  mapfile -t sources < <(debian_sources "$suite")
  # shellcheck disable=SC2016 # mmdebstrap passes the root as $1.
  mmdebstrap --variant=apt --architectures=amd64 --include="${packages[*]}" \
    --aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Retries "3"' \
    --dpkgopt='force-unsafe-io' --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='chroot "$1" sh -ec "cd /tmp
      apt-get download \$(apt-cache depends linux-image-cloud-amd64 | sed -n \"s/ *Depends: //p\")"
      mv "$1"/tmp/linux-image-*.deb "$1/../kernel.deb"' \
    "$suite" "$root" "${sources[@]}"
}

configure_root() {
  local root=$1
  rm "$root/etc/apt/apt.conf.d/99mmdebstrap"
  chroot "$root" useradd --create-home --uid 1000 --shell /bin/bash user
  echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
  chmod 0440 "$root/etc/sudoers.d/user"
  # A login shell, as E2B's commands are, is to keep the PATH that it was given.
  sed -i '/^if .*id -u.* -eq 0 .*then/,/^export PATH/d' "$root/etc/profile"
  echo sandbox >"$root/etc/hostname"
  printf '127.0.0.1 localhost sandbox\n::1 localhost\n' >"$root/etc/hosts"
  rm -f "$root/etc/resolv.conf"
  echo 'nameserver 127.0.0.53' >"$root/etc/resolv.conf"
  # The machine is disposable, so `pip install` may write to it.
  rm -f "$root"/usr/lib/python3*/EXTERNALLY-MANAGED
  # Programs written for E2B expect to write to these.
  mkdir "$root/code"
  find "$root/code" "$root/usr/local" -type d -exec chmod 0777 {} +
}

# The boot protocol's header locates the compressed ELF file inside a bzImage.
unpack_kernel() {
  local bzimage=$1 output=$2 sectors offset length unpacker
  sectors=$(od -An -tu1 -j497 -N1 "$bzimage")
  read -r offset length < <(od -An -tu4 -j584 -N8 "$bzimage")
  dd if="$bzimage" of="$output.packed" bs=1M iflag=skip_bytes,count_bytes status=none \
    skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4))
  case $(od -An -tx1 -N2 "$output.packed") in
  ' 02 21') unpacker=lz4 ;;
  ' 28 b5') unpacker=zstd ;;
  *) unpacker=xz ;;
  esac
  "$unpacker" -dc <"$output.packed" >"$output"
  rm "$output.packed"
}

copy_modules() {
  local tree=$1 output=$2 version module name count=10
  [[ -d $tree/lib ]] || ln -s usr/lib "$tree/lib"
  version=$(basename "$tree"/lib/modules/*)
  depmod --basedir "$tree" "$version"
  mkdir "$output"
  modprobe --config /dev/null --dirname "$tree" --set-version "$version" --show-depends \
    --all "${modules[@]}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
    while read -r module; do
      name=$(basename "$module" .xz)
      count=$((count + 1))
      xz -dcf "$module" >"$output/$count-$name"
    done
}

# Runs as root, which the owners of the image's files require.
build() {
  local work=$1 owner=$2
  # shellcheck disable=SC2064 # The variables are gone when the trap runs.
  trap "rm -rf --one-file-system ${work@Q}/{root,kernel,kernel.deb}; chown -R $owner ${work@Q}" EXIT
  umask 022
  install_root "$work/root"
  configure_root "$work/root"
  mkdir "$work/image"
  # gVisor maps no file that shares a block with its inode, and opens none that has attributes.
  mkfs.erofs --quiet -Enoinline_data -x-1 "$work/image/root.erofs" "$work/root"
  dpkg-deb --extract "$work/kernel.deb" "$work/kernel"
  unpack_kernel "$work"/kernel/boot/vmlinuz-* "$work/image/vmlinux"
  copy_modules "$work/kernel" "$work/image/modules"
}

image_folder() { echo "$1/images/base-$(sha256sum <"$0" | cut -c1-16)"; }

main() {
  local images=$1/images image work elevate=()
  image=$(image_folder "$1")
  if [[ ! -d $image ]]; then
    mkdir -p "$images"
    exec 9>"$images/lock"
    flock 9
  fi
  if [[ ! -d $image ]]; then
    ((EUID == 0)) || elevate=(sudo "--preserve-env=http_proxy,https_proxy,no_proxy")
    work=$(mktemp -d "$images/building-XXXXXX")
    # shellcheck disable=SC2064
    trap "rm -rf ${work@Q}" EXIT
    "${elevate[@]}" bash "$0" --build "$work" "$(id -u):$(id -g)" >&2
    sync --file-system "$work"
    mv "$work/image" "$image"
  fi
  echo "$image"
}

case $1 in
--build) build "$2" "$3" ;;
--cached) [[ -d $(image_folder "$2") ]] ;;
*) main "$1" ;;
esac
