#!/usr/bin/env bash
# Runs a command in this checkout as a new user of a fresh Debian or Ubuntu would: in a minimal root
# of that distribution, as an ordinary user with sudo. The kernel is this machine's.
#
# Usage, as root: in_distribution.sh ROOTS_FOLDER CODENAME COMMAND [ARG...]
#
# BULKHEAD_TEST_CHECKOUT names another checkout. The root is kept, with its packages and its build
# folder. Remove it to start afresh.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

checkout=$(realpath "${BULKHEAD_TEST_CHECKOUT:-$(dirname "$0")/../..}")
readonly checkout root=$1/$2 codename=$2 home=/home/tester

make_root() { mmdebstrap --aptopt='Acquire::Check-Valid-Until "false"' "$@"; }

bootstrap() {
  local ubuntu=()
  install -d -m 0700 "${root%/*}" # Nobody updates the set-user-id programs in there.
  rm -rf --one-file-system "$root.draft" "$root.keys"
  if [[ $codename == noble ]]; then # Debian 13 has Ubuntu's keys, and Debian 12 does not.
    make_root --variant=extract --include=ubuntu-keyring trixie "$root.keys"
    ubuntu=("--components=main,universe"
      --keyring="$root.keys/usr/share/keyrings/ubuntu-archive-keyring.gpg")
  fi
  # shellcheck disable=SC2016 # mmdebstrap passes the root as $1.
  make_root --variant=minbase --include=apt,sudo --dpkgopt=force-unsafe-io "${ubuntu[@]}" \
    --customize-hook='chroot "$1" useradd --create-home tester' "$codename" "$root.draft"
  rm -rf "$root.keys"
  echo 'tester ALL=(ALL) NOPASSWD: ALL' >"$root.draft/etc/sudoers.d/tester"
  # A proxy between this machine and its mirrors may need them.
  cp -r /usr/local/share/ca-certificates "$root.draft/usr/local/share" 2>/dev/null || true
  # Packages are to start no services, which would share this machine's network.
  install <(printf '#!/bin/sh\nexit 101\n') "$root.draft/usr/sbin/policy-rc.d"
  chroot --userspec=tester:tester "$root.draft" mkdir "$home/bulkhead" "$home/build"
  mv "$root.draft" "$root"
}

# With pivot_root, since the kernel gives no user namespace to a process in a chroot.
enter() {
  mount --bind "$root" "$root"
  cd "$root"
  cp /etc/resolv.conf /etc/hosts etc
  mount -t proc proc proc
  mount --rbind /sys sys
  mount --rbind /dev dev
  mkdir -p "$checkout/build"
  mount --bind -o ro "$checkout" ".$home/bulkhead"
  mount --bind ".$home/build" ".$home/bulkhead/build"
  pivot_root . mnt
  umount --lazy /mnt
  cd "$home/bulkhead"
  # Not as the first process, which would have to reap orphans.
  setpriv --reuid=tester --regid=tester --init-groups env -i HOME=$home PATH=/usr/bin:/bin \
    ${http_proxy:+"http_proxy=$http_proxy"} ${https_proxy:+"https_proxy=$https_proxy"} "$@"
}

if (($$ != 1)); then
  [[ -d $root ]] || bootstrap
  exec unshare --mount --pid --fork --kill-child "$0" "$@"
fi
enter "${@:3}"
