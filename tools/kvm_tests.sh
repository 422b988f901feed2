#!/usr/bin/env bash
# Runs the end-to-end tests on QEMU with KVM, and on Firecracker if it is on the PATH or named by
# BULKHEAD_FIRECRACKER__BINARY. Where KVM does not work, it runs them in an emulated host that has it.
#
# Usage: kvm_tests.sh BUILD_FOLDER [REGEX]
set -euo pipefail

build=$(realpath "$1")
readonly build pattern=${2:-.}
# These start no microVM.
readonly only_gvisor='Contract\.gvisor|OnGvisor|^Conformance|^Gvisor\.(ASandbox|ADisk|TheHost|ItsKernel)'

say() { printf '==> %s\n' "$*" >&2; }

# The tests drop Bulkhead's own variables, so these go by the PATH.
link_given_programs() {
  local name variable
  programs=$(mktemp -d "$build/programs-XXXXXX")
  trap 'rm -rf "$programs"' EXIT
  for name in firecracker:BINARY jailer:JAILER; do
    variable=BULKHEAD_FIRECRACKER__${name#*:}
    [[ -n ${!variable:-} ]] || continue
    [[ -x ${!variable} ]] || { say "$variable names no program: ${!variable}" && exit 2; }
    ln -s "$(realpath "${!variable}")" "$programs/${name%:*}"
  done
  PATH=$programs:$PATH
}

bulkhead_on() {
  BULKHEAD_WORKER__VMM=$1 BULKHEAD_WORKER__ACCELERATOR=kvm \
    BULKHEAD_JAIL__CGROUP=${BULKHEAD_TEST_CGROUP:-} "$build/bulkhead" "$2"
}

# The emulated host is too slow for the browser of the Console tests.
test_on() {
  say "Testing on $1 with KVM"
  bulkhead_on "$1" doctor && bulkhead_on "$1" prepare &&
    BULKHEAD_TEST_VMM=$1 ctest --test-dir "$build" --output-on-failure --no-tests=error \
      --timeout "$((900 * ${BULKHEAD_TEST_PATIENCE:-1}))" \
      -j "$((2 * ${BULKHEAD_TEST_JOBS:-2}))" -L e2e -R "$pattern" -E "$only_gvisor${BULKHEAD_TEST_IN_EMULATED_HOST:+|^Console}"
}

link_given_programs
if [[ -z ${BULKHEAD_TEST_IN_EMULATED_HOST:-} ]] && ! bulkhead_on qemu doctor >/dev/null; then
  say 'KVM does not work here, so the tests run in an emulated host. That is slow.'
  BULKHEAD_TEST_IN_EMULATED_HOST=1 BULKHEAD_TEST_JOBS=1 \
    BULKHEAD_TEST_PATIENCE=${BULKHEAD_TEST_PATIENCE:-4} \
    "$(dirname "$0")/emulated_host.sh" "$0" "$build" "$pattern"
  exit
fi

status=0
verdicts=()
for vmm in ${BULKHEAD_TEST_VMM:-qemu firecracker}; do
  if [[ $vmm == firecracker ]] && ! command -v firecracker >/dev/null; then
    verdicts+=("firecracker: SKIPPED, none of its tests ran. Put the release's firecracker and \
jailer on the PATH, or set BULKHEAD_FIRECRACKER__BINARY and BULKHEAD_FIRECRACKER__JAILER.")
  elif test_on "$vmm"; then
    verdicts+=("$vmm: passed")
  else
    verdicts+=("$vmm: FAILED")
    status=1
  fi
done
for verdict in "${verdicts[@]}"; do say "$verdict"; done
exit "$status"
