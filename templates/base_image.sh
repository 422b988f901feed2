#!/usr/bin/env bash
# Builds the image of the `base` template, unless it is cached, and prints its folder:
#
#   root.erofs      Debian with bash, Python, Node, git, curl and the account `user`
#   vmlinux         Debian's cloud kernel, unpacked so that a VMM can enter it directly
#   modules/        the modules the agent needs to reach its root, named in loading order
#   more-modules/   those that it loads on demand, with an index
#
# Usage: base_image.sh [--cached] CACHE_FOLDER
#
# With --cached it builds nothing, and fails if it would have to.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

readonly packages=(
  bash bzip2 ca-certificates curl file git iproute2 jq less locales make mount netbase nodejs npm
  openssh-client patch procps python-is-python3 python3 python3-pip python3-venv ripgrep sudo tzdata
  unzip wget xz-utils zip zstd
  skopeo umoci # With these a guest unpacks an OCI image.
)
readonly modules=(
  virtio_mmio virtio_blk virtio_console virtio_balloon vmw_vsock_virtio_transport erofs ext4 overlay
)
# Every guest holds these in its memory, so they are what Docker and the usual tools ask for.
readonly more_modules=(
  fuse loop squashfs tun veth dummy bridge br_netfilter xfrm_user nf_conntrack_netlink
  nft_{chain_nat,compat,ct,limit,masq,nat,redir,reject_inet} ipt_REJECT
  iptable_{filter,mangle,nat,raw} ip6table_{filter,nat}
  xt_{MASQUERADE,REDIRECT,addrtype,comment,conntrack,mark,multiport,nat,owner,state,tcpudp}
)
readonly locales=(de_DE en_GB en_US es_ES fr_FR ja_JP pt_BR zh_CN)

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
    --dpkgopt='path-include=/usr/share/locale/locale.alias' \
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
  # Its root and its user are the same person.
  chroot "$root" git config --system safe.directory '*'
  printf '%s.UTF-8 UTF-8\n' "${locales[@]}" >>"$root/etc/locale.gen"
  printf '%s\n' "${locales[@]}" |
    xargs -P "$(nproc)" -I {} chroot "$root" localedef --no-archive -i {} -f UTF-8 {}.UTF-8
  ln -s /dev/.modules/modprobe "$root/usr/sbin/modprobe"
  # Some packages, such as Java, fail to install without these.
  mkdir -p "$root"/usr/share/man/man{1..8}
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

# files_of TREE MODULE...: in loading order, with those that they need.
files_of() {
  modprobe --config /dev/null --dirname "$1" --set-version "$(basename "$1"/lib/modules/*)" \
    --show-depends --all "${@:2}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'
}

copy_modules() {
  local tree=$1 output=$2 module name files alias count=10
  [[ -d $tree/lib ]] || ln -s usr/lib "$tree/lib"
  depmod --basedir "$tree" "$(basename "$tree"/lib/modules/*)"
  mkdir "$output"/{modules,more-modules}
  files_of "$tree" "${modules[@]}" | while read -r module; do
    count=$((count + 1))
    xz -dcf "$module" >"$output/modules/$count-$(basename "$module" .xz)"
  done
  files_of "$tree" "${more_modules[@]}" | while read -r module; do
    name=$(basename "$module" .xz)
    xz -dcf "$module" >"$output/more-modules/$name"
    files=$(files_of "$tree" "${name%.ko}" | sed 's|.*/||; s|\.xz$||' | xargs)
    { echo "${name%.ko}" && modinfo --field alias "$module"; } |
      while read -r alias; do echo "$alias $files"; done
  done >"$output/more-modules/index"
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
  copy_modules "$work/kernel" "$work/image"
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
