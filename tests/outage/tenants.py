"""Many tenants on a small disk."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

from clients import Rest
from disks import MIB, LoopDisk
from installation import bash, expect
from up import ADDRESS


def serve_many(site, count):
    disk = LoopDisk(site.data, 1024)
    site.start()
    with ThreadPoolExecutor(4) as clients:
        tenants = list(clients.map(lambda number: _Tenant(site, number), range(count)))
        # NATS would by default now allow itself less than it has stored, or has set aside.
        disk.fill(leave_mib=160)
        expect(site.up.stop(), 0, "the exit code")
        site.start()
        list(clients.map(_Tenant.expect_whole, tenants))
    site.expect_one_attempt(site.submit(bash("echo on")), "on\n")
    disk.free()
    files = os.statvfs(disk.folder)
    used_mib, inodes = shutil.disk_usage(disk.folder).used / MIB, files.f_files - files.f_ffree
    print(f"{count} tenants take {used_mib:.0f} MiB, and {inodes} of {files.f_files} inodes")


class _Tenant:
    def __init__(self, site, number):
        self._site = site
        self._name = f"tenant-{number}"
        self._rest = Rest(ADDRESS, site.rest("POST", "/v1/keys", {"tenant": self._name})["key"])
        request = rf"printf 'GET / HTTP/1.1\r\nHost: {self._name}.test\r\n\r\n'"
        code = f"exec 3<>/dev/tcp/{self._name}.test/80; {request} >&3; read _ status _ <&3"
        spec = bash(f"{code}; echo $status", egress=site.policy)
        self._job = self._rest("POST", "/v1/jobs", spec)["id"]
        site.finished(self._job, self._rest)

    def expect_whole(self):
        result = self._site.finished(self._job, self._rest)["result"]
        expect(result["stdout"], "403\n", f"what the job of {self._name} printed")
        events = self._rest("GET", "/v1/audit")["events"]
        expect([event["host"] for event in events], [f"{self._name}.test"], "its audit log")
