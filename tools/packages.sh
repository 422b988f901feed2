# shellcheck shell=bash
# The distribution packages that ./dev needs, by purpose, and how it installs them.

# Debian 12 and 13 and Ubuntu 24.04 all have it, so they format and lint alike.
readonly clang=19

packages_for() {
  local boost=libboost-dev
  # Debian 12's default Boost predates the parser interface used here.
  if grep -qx VERSION_CODENAME=bookworm /etc/os-release; then boost=libboost1.81-dev; fi
  case $1 in
  image)
    echo ca-certificates mmdebstrap debian-archive-keyring gpg erofs-utils kmod xz-utils lz4 zstd
    command -v go >/dev/null || echo golang-go # For nats-server and runsc.
    ;;
  build)
    echo "clang-$clang" "lld-$clang" cmake ninja-build ccache pkg-config protobuf-compiler "$boost" \
      libprotobuf-dev libuv1-dev libhiredis-dev prometheus-cpp-dev libcli11-dev \
      libtomlplusplus-dev libfmt-dev libsodium-dev libarchive-dev nlohmann-json3-dev \
      zlib1g-dev libssl-dev libnghttp2-dev libc-ares-dev libzstd-dev libxxhash-dev libfuse3-dev \
      redis-server qemu-system-x86 bubblewrap e2fsprogs fuse3
    packages_for image
    ;;
  test)
    echo libgtest-dev libgmock-dev librapidcheck-dev "libclang-rt-$clang-dev" curl git \
      python3-grpcio python3-venv busybox-static docker-registry skopeo python3-yaml iproute2 squid \
      chromium
    packages_for console
    ;;
  # Another vendor's Node conflicts with the distribution's npm.
  console) command -v npm >/dev/null || echo nodejs npm ;;
  package) echo dpkg-dev file ;;
  outages) echo xfsprogs ;;
  kvm) echo busybox-static cpio ;;
  kubernetes) echo containernetworking-plugins iptables ;;
  lint) echo "clang-format-$clang" "clang-tidy-$clang" shellcheck python3-venv git ;;
  bench) echo g++ python3-pip python3-pandas nginx-light ;;
  release) echo libnats-dev ;; # To build those of tests/upgrade/releases.txt.
  esac
}

missing_packages() {
  local purpose wanted
  # shellcheck disable=SC2207 # Package names have no spaces.
  wanted=($(for purpose in "$@"; do packages_for "$purpose"; done))
  comm -23 <(printf '%s\n' "${wanted[@]}" | sort -u) \
    <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "${wanted[@]}" 2>/dev/null |
      sed -n 's/^installed //p' | sort -u)
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo --preserve-env=http_proxy,https_proxy,no_proxy "$@"; fi
}

# install_packages PURPOSE...
install_packages() {
  local missing server
  if ! command -v apt-get >/dev/null; then
    echo './dev needs Debian 12 or later, or Ubuntu 24.04 or later.' >&2
    return 1
  fi
  [[ -n $(missing_packages "$@") ]] || return 0
  say 'Installing packages'
  as_root apt-get update -qq >&2
  mapfile -t missing < <(missing_packages "$@")
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends \
    -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2
  # Bulkhead starts its own servers, so those that were installed just now need not run as services.
  for server in redis-server docker-registry squid; do
    if [[ -d /run/systemd/system && " ${missing[*]} " == *" $server "* ]]; then
      as_root systemctl disable --now "$server" >&2 || true
    fi
  done
}

# allow_user_namespaces CHECKOUT: succeeds if that took a new AppArmor profile, which only programs
# that start from now on have.
allow_user_namespaces() {
  local script=$1/packaging/allow_user_namespaces.sh name pattern
  name=bulkhead-dev-$(sha256sum <<<"$1" | cut -c1-8)
  # shellcheck disable=SC2001 # It escapes what AppArmor would take for a glob.
  pattern="$(sed 's/[][\\"*?{},^@]/\\&/g' <<<"$1")/{dev,build/**}"
  if ((EUID == 0)) || "$script" --done "$name" "$pattern"; then return 1; fi
  say "Allowing this checkout's programs user namespaces, in /etc/apparmor.d/$name"
  as_root "$script" "$name" "$pattern" || exit
}

# install_python_linters FOLDER
install_python_linters() {
  local pins=(ruff==0.8.4 mypy==1.14.0 httpx==0.28.1 pydantic==2.10.4) # The last two for their types.
  if [[ $(cat "$1/pins" 2>/dev/null) != "${pins[*]}" ]]; then
    say 'Installing ruff and mypy'
    python3 -m venv --clear "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check "${pins[@]}"
    echo "${pins[*]}" >"$1/pins"
  fi
  PATH=$1/bin:$PATH
}

# install_node_linters CHECKOUT
install_node_linters() {
  cmp --silent "$1/package.json" "$1/node_modules/pins" && return
  say 'Installing eslint and tsc'
  npm install --prefix "$1" --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel=error
  cp "$1/package.json" "$1/node_modules/pins"
}
