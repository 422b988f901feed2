"""Disks of the test's own, to fill and to cut off. They go with its mount namespace."""

import contextlib
import errno
import fcntl
import os
import shutil
import struct
import subprocess

from up import wait_for

MIB = 1 << 20

_FS_IOC_SHUTDOWN = 0x8004587D
_WITHOUT_FLUSHING_THE_LOG = struct.pack("I", 2)


class Disk:
    def __init__(self, folder):
        self.folder = folder
        self._filler = folder / ".filler"
        folder.mkdir(parents=True, exist_ok=True)

    def fill(self, leave_mib=0):
        with self._filler.open("ab", buffering=0) as filler:
            try:
                if (room := shutil.disk_usage(self.folder).free - max(leave_mib, 1) * MIB) > 0:
                    os.posix_fallocate(filler.fileno(), filler.tell(), room)
                while leave_mib == 0:
                    filler.write(bytes(4096))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self):
        self._filler.unlink()


class MemoryDisk(Disk):
    def __init__(self, folder, mib):
        super().__init__(folder)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mib}m", "test", folder], check=True)


class LoopDisk(Disk):
    """A real file system, with its default options. It takes root."""

    def __init__(self, folder, mib, kind="ext4"):
        super().__init__(folder)
        self._image = folder.with_suffix(".image")
        with self._image.open("wb") as image:
            image.truncate(mib * MIB)
        subprocess.run([f"mkfs.{kind}", "-q", self._image], check=True)
        self.mount()

    def mount(self):
        subprocess.run(["mount", "-o", "loop", self._image, self.folder], check=True)

    def unmount(self):
        wait_for("the disk's last user", lambda: _succeeds("umount", self.folder))

    def drop_unsynced_writes(self):
        """From now on nothing reaches the device: neither dirty pages nor the open journal."""
        with contextlib.ExitStack() as stack:
            descriptor = os.open(self.folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.ioctl(descriptor, _FS_IOC_SHUTDOWN, _WITHOUT_FLUSHING_THE_LOG)


def _succeeds(*argv):
    return subprocess.run(argv, stderr=subprocess.DEVNULL).returncode == 0
