# The whole suite on a runner with KVM, and its end-to-end tests on Firecracker's official release.
name: KVM

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: As ${{ matrix.user }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        # Root has Firecracker's jailer and a user id for each VM; anyone else has bubblewrap alone.
        user: [root, runner]
    env:
      FIRECRACKER_VERSION: v1.16.1
      TEST_USER: ${{ matrix.user }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Allow KVM
        run: |
          echo 'KERNEL=="kvm", GROUP="kvm", MODE="0666"' | sudo tee /etc/udev/rules.d/99-kvm.rules
          sudo udevadm control --reload-rules
          sudo udevadm trigger --settle --name-match=kvm

      - name: Install Firecracker
        working-directory: ${{ runner.temp }}
        run: |
          release=https://github.com/firecracker-microvm/firecracker/releases/download/$FIRECRACKER_VERSION
          archive=firecracker-$FIRECRACKER_VERSION-x86_64.tgz
          curl --fail --location --remote-name-all "$release/$archive" "$release/$archive.sha256.txt"
          echo "$(cut -c1-64 "$archive.sha256.txt")  $archive" | sha256sum --check
          tar --extract --file "$archive"
          for program in firecracker jailer; do
            sudo install "release-$FIRECRACKER_VERSION-x86_64/$program-$FIRECRACKER_VERSION-x86_64" \
              "/usr/local/bin/$program"
          done

      - name: Build, and run the suite on the default VMM
        run: sudo --set-home --user "$TEST_USER" ./dev test

      - name: Run the end-to-end tests on each VMM, in a delegated cgroup
        run: |
          sudo systemd-run --wait --pipe --same-dir --unit bulkhead-tests --uid "$TEST_USER" \
            --property Delegate=yes --property DelegateSubgroup=tests \
            --setenv BULKHEAD_TEST_CGROUP=/sys/fs/cgroup/system.slice/bulkhead-tests.service \
            --setenv BULKHEAD_TEST_OFFICIAL_RELEASE=1 \
            ./dev test --kvm
