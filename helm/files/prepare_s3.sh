#!/usr/bin/env bash
# Readies the bundled S3 server's volume. SeaweedFS syncs neither its objects nor its index of them,
# so, if SYNC is true, its folder gets the attribute with which the file system syncs every write.
set -euo pipefail

# Only a folder's owner can set that, and the volume's top is root's.
mkdir -p /data/store
find /data -mindepth 1 -maxdepth 1 ! -name store ! -name lost+found ! -name '.snap*' \
  -exec mv --target-directory=/data/store {} +

if [[ $SYNC != true ]]; then
  chattr -R -f -S /data/store || true
elif ! chattr -R +S /data/store; then
  echo 'This volume cannot be made to sync each write. Use ext4, XFS or Btrfs, or s3.external.' >&2
  echo 'With s3.bundled.sync=false it starts, and a power cut may lose snapshots.' >&2
  exit 1
fi
sync --file-system /data/store
