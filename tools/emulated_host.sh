#!/usr/bin/env bash
# Runs a command as root on a host with working KVM, on a machine that has none. QEMU's emulator
# implements AMD-V, so a kernel that it boots can load kvm-amd. That shows correctness, not speed.
#
# Usage: emulated_host.sh COMMAND [ARG...]
#
# The host has no network. It sees this machine's files, but what it writes to them is discarded.
# The command runs in the current folder, with this PATH and these BULKHEAD_TEST_* variables.
# Its $TMPDIR and $XDG_CACHE_HOME are on a disk that is kept, and $BULKHEAD_TEST_CGROUP is its own.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/bulkhead
readonly modules=(virtio_pci virtio_blk virtio_console 9pnet_virtio 9p overlay ext4 fuse loop kvm-amd)
home=$cache/emulated-host-$(sha256sum <<<"${modules[*]} and the rest" | cut -c1-8)
readonly home

fail() { echo "$*" >&2 && exit 1; }

# The guests' cloud kernel has no 9p, so this takes Debian's ordinary one, without installing it.
fetch_kernel() {
  local package tree=$work/tree version module count=10
  package=$(apt-cache depends linux-image-amd64 2>/dev/null | sed -n 's/ *Depends: //p') || true
  [[ -n $package ]] || fail 'An emulated KVM host needs the package linux-image-amd64 of Debian.'
  (cd "$work" && apt-get download -qq "$package")
  dpkg-deb --extract "$work"/linux-image-*.deb "$tree"
  [[ -d $tree/lib ]] || ln -s usr/lib "$tree/lib"
  version=$(basename "$tree"/lib/modules/*)
  depmod --basedir "$tree" "$version"
  mkdir -p "$work/kernel/modules"
  modprobe --config /dev/null --dirname "$tree" --set-version "$version" --show-depends \
    --all "${modules[@]}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
    while read -r module; do
      count=$((count + 1))
      xz -dcf "$module" >"$work/kernel/modules/$count-$(basename "$module" .xz)"
    done
  mv "$tree"/boot/vmlinuz-* "$work/kernel/vmlinuz"
  mv "$tree/lib/modules" "$work/kernel/all-modules"
  mv "$work/kernel" "$home/kernel"
  rm -rf "$tree" "$work"/linux-image-*.deb
}

write_initramfs() {
  local root=$work/initramfs name
  mkdir "$root"
  cp -r "$home/kernel/modules" "$(command -v busybox)" "$root"
  cp "$(dirname "$0")/emulated_host_init.sh" "$root/init"
  {
    for name in PATH HOME "${!BULKHEAD_TEST_@}"; do printf 'export %s=%q\n' "$name" "${!name}"; done
    for name in images clients; do printf 'ln -sfn %q /run/disk/cache/bulkhead/%s\n' "$cache/$name" "$name"; done
    printf 'mount --mkdir --bind %q /lib/modules\n' "$home/kernel/all-modules"
    printf 'cd %q && exec' "$PWD"
    printf ' %q' "$@"
  } >"$root/command"
  (cd "$root" && find . | cpio --quiet --create --format=newc) >"$work/initramfs.cpio"
}

mkdir -p "$home"
exec 9>"$home/lock"
flock --nonblock 9 || fail 'An emulated host is running already.'
work=$(mktemp -d "$home/run-XXXXXX")
trap 'rm -rf "$work"' EXIT

[[ -d $home/kernel ]] || fetch_kernel
if ! e2fsck -p "$home/disk" >/dev/null 2>&1; then
  rm -f "$home/disk"
  mkfs.ext4 -q -E lazy_journal_init=1 "$home/disk" 32G >/dev/null
fi
write_initramfs "$@"

cd "$work"
# An input that never ends. At its end QEMU would close the port, and the command could not print.
mkfifo input
# QEMU finds a translation by its virtual address, so with norandmaps a program is translated once.
# With two CPUs, QEMU 7.2's AMD-V now and then crashes a guest, or spins for ever.
qemu-system-x86_64 -nodefaults -no-user-config -no-reboot -display none \
  -machine q35 -accel tcg -cpu EPYC -smp "${BULKHEAD_TEST_HOST_CPUS:-1}" -m 10G \
  -kernel ../kernel/vmlinuz -initrd initramfs.cpio \
  -append 'console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 tsc=reliable norandmaps' \
  -serial file:console \
  -drive file=../disk,format=raw,if=virtio,cache=unsafe,discard=unmap \
  -virtfs local,path=/,mount_tag=machine,security_model=none,readonly=on,multidevs=remap \
  -device virtio-serial-pci \
  -chardev stdio,id=terminal -device virtserialport,chardev=terminal,nr=1 \
  -chardev file,id=status,path=status -device virtserialport,chardev=status,nr=2 <>input
[[ -s status ]] || fail "The emulated host ended before its command did: $(tail -n 30 console)"
exit "$(<status)"
