#!/busybox sh
# shellcheck shell=dash
# The first process of the host that emulated_host.sh boots.
set -eu

/busybox mkdir -p /bin /dev /machine /changes /new
/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
# A module that needs a feature this CPU lacks has a generic twin.
for module in /modules/*; do insmod "$module" || true; done

mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 machine /machine
mount -t tmpfs tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/machine,upperdir=/changes/upper,workdir=/changes/work overlay /new

mount -t devtmpfs devtmpfs /new/dev
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 -o favordynmods cgroup2 /new/sys/fs/cgroup
mount -t tmpfs -o mode=0755 tmpfs /new/run
mkdir /new/dev/pts /new/dev/shm /new/run/disk
mount -t devpts devpts /new/dev/pts
mount -t tmpfs tmpfs /new/dev/shm
mount -t ext4 -o discard,noinit_itable /dev/vda /new/run/disk
ln -s /proc/self/fd /dev/fd
rm -rf /new/run/disk/tmp
mkdir -p /new/run/disk/cache/bulkhead
mkdir -m 1777 /new/run/disk/tmp
ip link set lo up

echo '+cpu +memory +pids' >/new/sys/fs/cgroup/cgroup.subtree_control
mkdir /new/sys/fs/cgroup/delegated
export BULKHEAD_TEST_CGROUP=/sys/fs/cgroup/delegated
export TMPDIR=/run/disk/tmp XDG_CACHE_HOME=/run/disk/cache

cp /busybox /command /new/run
# Jails use pivot_root, which the initramfs does not allow.
# shellcheck disable=SC2016 # The inner shell expands these.
exec switch_root /new /bin/bash -c '
  until [[ -e $(echo /dev/vport*p2) ]]; do sleep 0.1; done
  bash /run/command <>"$(echo /dev/vport*p1)" >&0 2>&0
  echo $? >"$(echo /dev/vport*p2)"
  sync
  /run/busybox poweroff -f'
