#!/usr/bin/env bash
# Installs the programs that the cluster, chart and Dockerfile tests need, unless they are there already.
# FOLDER/bin has those and nothing else, so it can go on the PATH. With --node, FOLDER/node/bin has a kubelet too.
#
# Most come from conda-forge. Without micromamba they are left out, and their tests are skipped.
set -euo pipefail

# Each program, and the package that has it.
declare -rA pins=(
  [buildah]=buildah=1.43.0
  [etcd]=etcd=3.4.16
  [helm]=kubernetes-helm=4.2.0
  [kube-apiserver]=kubernetes-server=1.34.3
  [kubectl]=kubernetes-client=1.34.3
  [weed]=seaweedfs=4.18
)

install_from_conda() {
  local packages program
  mapfile -t packages < <(printf '%s\n' "${pins[@]}" | sort)
  [[ $(cat pins 2>/dev/null) != "${packages[*]}" ]] || return 0
  echo "==> Installing ${packages[*]}"
  rm -rf conda pins
  micromamba create --quiet --yes --prefix "$PWD/conda" --override-channels --channel conda-forge \
    "${packages[@]}"
  for program in "${!pins[@]}"; do ln -sf "../conda/bin/$program" bin; done
  echo "${packages[*]}" >pins
}

# Debian's containerd would start a service, and conflicts with Docker's.
install_node() {
  local program
  echo '==> Installing what a Kubernetes node needs'
  rm -rf node
  micromamba create --quiet --yes --prefix "$PWD/node" --override-channels --channel conda-forge \
    kubernetes-node=1.34.3 coredns=1.8.4
  for program in kube-controller-manager kube-scheduler runc; do ln -s "../../conda/bin/$program" node/bin; done
  unpack containerd node ./usr/bin
}

# unpack PACKAGE FOLDER MEMBER
unpack() {
  apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1"
  dpkg-deb --fsys-tarfile "$1"_*.deb | tar --extract --directory "$2" --strip-components=2 "$3"
  rm "$1"_*.deb
}

# conda-forge's Prometheus lacks it. Debian 12 has it only in the server's package, which would
# start a service if it were installed.
unpack_promtool() {
  local package=promtool
  apt-cache show promtool >/dev/null 2>&1 || package=prometheus
  echo "==> Unpacking promtool from the package $package"
  unpack "$package" . ./usr/bin/promtool
}

mkdir -p "${1:?Usage: tools/test_programs.sh FOLDER [--node]}/bin"
cd "$1"
exec 9>lock
flock 9 # Checkouts share the folder.
if command -v micromamba >/dev/null; then install_from_conda >&2; fi
[[ -x bin/promtool ]] || unpack_promtool >&2
[[ ${2:-} != --node || -x node/bin/containerd ]] || install_node >&2
