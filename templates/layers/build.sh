#!/usr/bin/env bash
# Builds a layer of a built-in template. It needs no root: packages are installed in a copy of the
# images below, in a user namespace with no network, and the layer is what that changed.
#
# Usage: build.sh RECIPE OUTPUT_FILE IMAGE...       with the lowest image first
#
# A recipe may set `packages` and `wheels`, and define `finish`, which runs in that namespace.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

readonly recipe=$1 output=$2 images=("${@:3}")
packages=()
wheels=()

say() { echo "${recipe##*/} image: $*"; }
# Whether Debian's release has such a package.
offered() { grep -qx "$1" "$work/offered"; }
choose_packages() { :; }
finish() { :; }

# The guest's sources and keys, with the host's proxy and certificates.
host_apt() {
  cat >"$work/apt.conf" <<END
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Acquire { Check-Valid-Until false; Languages none; Retries 3; };
APT { Install-Recommends false; Sandbox::User "$(id -un)"; };
Dir::State "$root/var/lib/apt";
Dir::State::status "$root/var/lib/dpkg/status";
Dir::Cache "$root/var/cache/apt";
Dir::Etc { SourceList "$root/etc/apt/sources.list"; SourceParts "$root/etc/apt/sources.list.d"; };
Dir::Etc { TrustedParts "$root/etc/apt/trusted.gpg.d"; PreferencesParts "$root/etc/apt/preferences.d"; };
END
  "$1" --config-file "$work/apt.conf" -qq "${@:2}"
}

# The guest's Python knows which wheels fit it. Run among the host's files, its pip also finds the
# host's mirror, proxy and certificates, wherever they are configured.
download_wheels() {
  local libraries=$root/usr/lib/x86_64-linux-gnu
  "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$root/usr/bin/python3" -I -B \
    -m pip download --quiet --disable-pip-version-check --no-input --no-deps --only-binary=:all: \
    --dest "$work/tmp/wheels" "${wheels[@]}"
}

# Sees nothing of the host. With only one user there, no file can be given to another.
in_guest() {
  bwrap --unshare-all --unshare-user --uid 0 --gid 0 --cap-add CAP_DAC_OVERRIDE --die-with-parent \
    --clearenv --setenv PATH /usr/local/bin:/usr/sbin:/usr/bin --setenv HOME /tmp \
    --setenv DEBIAN_FRONTEND noninteractive --bind "$root" / --dev /dev --proc /proc --tmpfs /run \
    --bind "$work/tmp" /tmp --chdir /tmp --ro-bind "$root/usr/bin/true" /usr/bin/chown \
    --ro-bind "$root/usr/bin/true" /usr/bin/chgrp "$@"
}

install_packages() {
  host_apt apt-get update
  host_apt apt-cache pkgnames >"$work/offered"
  choose_packages
  say "downloading ${packages[*]}"
  host_apt apt-get install --yes --download-only "${packages[@]}"
  say 'installing them'
  in_guest apt-get install -qq --no-download --no-install-recommends -o APT::Sandbox::User=root \
    -o Dpkg::Use-Pty=false "${packages[@]}" >"$work/log" 2>&1 ||
    { tail -n 20 "$work/log" && exit 1; }
  rm -rf "$root"/var/{cache/apt,lib/apt/lists,log/apt}
}

# With no index, pip fails if the recipe lacks something that a wheel needs.
install_wheels() {
  say "downloading ${#wheels[@]} wheels"
  download_wheels
  say 'installing them'
  in_guest python3 -m pip install --quiet --no-index --find-links /tmp/wheels --no-compile \
    --no-cache-dir --root-user-action=ignore "${wheels[@]}"
  say 'compiling them'
  # Some ship files for another Python.
  in_guest python3 -m compileall -qq -j 0 -x /tests/ /usr/local/lib || true
}

pack() {
  mkdir "$work/layer"
  (cd "$root" && find . -cnewer "$work/begun" \( ! -type d -o -empty \) -print0 |
    xargs -0 cp --archive --link --parents --target-directory "$work/layer")
  # As in `base`, so that pip works.
  [[ ! -d $work/layer/usr/local ]] || find "$work/layer/usr/local" -type d -exec chmod 0777 {} +
  mkfs.erofs --quiet -Enoinline_data -x-1 --all-root "$work/layer.erofs" "$work/layer"
  mv "$work/layer.erofs" "$output"
}

# shellcheck source=/dev/null
source "$recipe"
work=$(mktemp -d "$output.building-XXXXXX")
trap 'rm -rf "$work"' EXIT
work=$(realpath "$work")
readonly root=$work/root
umask 022

say 'unpacking the images below it'
for image in "${images[@]}"; do
  # Only root can make its device files, which are not needed: -d0 keeps quiet about them.
  fsck.erofs -d0 --extract="$root" --overwrite --preserve-perms --no-preserve-owner "$image"
done
mkdir "$work/tmp"
touch "$work/begun"
((${#packages[@]} == 0)) || install_packages
((${#wheels[@]} == 0)) || install_wheels
in_guest bash -ec "$(declare -f finish); finish"
say 'packing the layer'
pack
