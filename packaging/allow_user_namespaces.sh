#!/bin/sh
# Lets some programs, and all that they start, make the user namespaces that an ordinary user's jails
# need. Ubuntu's AppArmor allows those only to a program whose profile says so. This one says nothing
# else, and the ban stays for every other program. On a kernel without the ban, nothing is done.
#
# Usage: allow_user_namespaces.sh NAME PATTERN           As root. PATTERN is a path, in AppArmor's globs
#        allow_user_namespaces.sh --done NAME PATTERN    Fails if that would change anything
#        allow_user_namespaces.sh --remove NAME
set -eu

readonly ban=/proc/sys/kernel/apparmor_restrict_unprivileged_userns folder=/etc/apparmor.d

profile() {
  printf 'abi <abi/4.0>,\n\nprofile %s "%s" flags=(unconfined) {\n  userns,\n}\n' "$1" "$2"
}

# A container sees its host's ban, but has no AppArmor of its own to tell.
is_done() {
  [ ! -e $ban ] || [ ! -d /sys/kernel/security/apparmor ] ||
    profile "$1" "$2" | cmp -s - "$folder/$1"
}

case $1 in
--done) is_done "$2" "$3" ;;
--remove)
  [ -e "$folder/$2" ] || exit 0
  apparmor_parser --remove "$folder/$2" || true # It may not be loaded.
  rm "$folder/$2"
  ;;
*)
  ! is_done "$1" "$2" || exit 0
  # First, since a profile that AppArmor refuses would fail its service at every boot.
  profile "$1" "$2" | apparmor_parser --replace
  profile "$1" "$2" >"$folder/$1"
  chmod 0644 "$folder/$1"
  ;;
esac
