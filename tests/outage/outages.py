"""Outages that pass. Each must end with nothing lost, and with no help from an operator."""

import itertools
import os
import signal
import time

from disks import MemoryDisk
from installation import bash, expect, failure_of, obstacle
from up import wait_for

LEASE_SECONDS = 15
RECOVERY_SECONDS = 30

_COUNTER = "exec >/dev/null 2>&1; (while sleep 0.2; do echo >>/dev/shm/ticks; done &)"


class WorkInFlight:
    """A sandbox with no snapshot, a job that runs, and one with egress that outlasts its timeout
    unless the time for which it is suspended does not count."""

    def __init__(self, site):
        self._site = site
        self.sandbox = site.create_sandbox(egress=site.policy)
        site.sh(self.sandbox, f"echo kept >/dev/shm/memory; {_COUNTER}")
        self._plain = site.submit(bash("sleep 5; echo plain"))
        call = f"curl -sS --retry 3 --retry-all-errors {site.origin.url} -d"
        self._online = site.submit(
            bash(
                f"{call} before; sleep 20; {call} after",
                egress=site.policy,
                timeoutMs=45_000,
            )
        )
        wait_for("the job to begin", lambda: site.origin.bodies["before"])

    def expect_whole(self):
        site = self._site
        site.expect_one_attempt(self._plain, "plain\n")
        site.expect_one_attempt(self._online, "beforeafter")
        expect(site.sh(self.sandbox, "cat /dev/shm/memory"), "kept\n", "the sandbox's memory")
        expect(site.rest("GET", self.sandbox).get("recovery"), None, "the sandbox's recovery")
        ticks = site.sh(self.sandbox, "wc -l </dev/shm/ticks")
        wait_for("a tick", lambda: site.sh(self.sandbox, "wc -l </dev/shm/ticks") != ticks)
        expect(site.sh(self.sandbox, f"curl -sS -d back {site.origin.url}"), "back", "its network")


def fill_jetstream(site):
    disk = MemoryDisk(site.data / "jetstream", 256)
    site.start()
    sandbox = site.create_sandbox()

    disk.fill(leave_mib=20)
    for request in (("/v1/jobs", bash(":")), (f"{sandbox}/snapshots", None)):
        refusal = failure_of(site.rest, "POST", *request)
        expect("429" in refusal and "nearly full" in refusal, True, f"whether {refusal!r} is clear")
    expect("nearly full" in obstacle(), True, "whether /readyz tells of the reserve")
    expect(site.rest("POST", f"{sandbox}/pause")["state"], "PAUSED", "a pause in the reserve")
    disk.free()

    work = WorkInFlight(site)
    accepted = []
    for _ in range(45):
        disk.fill()  # Again, since whatever NATS frees would let it write.
        failure_of(lambda: accepted.append(site.submit(bash(":"))))
        expect(bool(obstacle()), True, "whether /readyz tells of the full disk")
        time.sleep(1)
    expect(accepted, [], "the jobs that were accepted on a full disk")
    expect("lease" in site.up.process.log.read_text(), True, "whether the lease suffered")
    disk.free()
    wait_for("service", lambda: not obstacle(), RECOVERY_SECONDS)
    site.expect_one_attempt(site.submit(bash("echo again")), "again\n")
    work.expect_whole()


def fill_jetstream_under_a_queue(site):
    """A queue that is empty when a write fails is where nats-server has lost its place."""
    disk = MemoryDisk(site.data / "jetstream", 256)
    site.start()
    numbers = itertools.count()
    acknowledged = []

    def publish():
        job = f"job-{next(numbers)}"
        spec = {"id": job, "unknown": "x" * 5000}  # It is rejected, which takes no VM.
        if failure := failure_of(site.up.nats.request, "bulkhead.jobs.default", spec):
            return failure
        acknowledged.append(job)

    def all_have_records():
        paths = [f"/v1/jobs/{job}" for job in acknowledged]
        return not any(failure_of(site.rest, "GET", path) for path in paths)

    for _ in range(2):
        wait_for("a full disk", lambda: disk.fill() or publish())
        disk.free()
        wait_for("the queue to take jobs", lambda: not publish(), RECOVERY_SECONDS)
        for _ in range(20):
            publish()
        wait_for("every job's record", all_have_records, RECOVERY_SECONDS)


def fill_blobs_and_vm_disks(site):
    blobs = MemoryDisk(site.data / "blobs", 2048)
    vms = MemoryDisk(site.data / "workers", 512)
    site.start("worker.disk_overcommit = 32")

    blobs.fill()
    job, cancelled = (site.submit(bash("printf %100000s")) for _ in range(2))
    log = site.up.process.log
    wait_for("both outputs", lambda: log.read_text().count("cannot store a job's output") == 2)
    site.rest("POST", f"/v1/jobs/{cancelled}/cancel")
    expect("No space left" in site.finished(cancelled)["result"]["error"], True, "the cause")
    blobs.free()
    site.expect_one_attempt(job, " " * 100_000)

    sandbox = site.create_sandbox()
    site.sh(sandbox, "head -c 4000000 /dev/urandom >/dev/shm/data")
    vms.fill(leave_mib=1)
    copy = site.submit(bash("cp /dev/shm/data . && sync data", sandboxId=sandbox.split("/")[-1]))
    if site.rest("GET", sandbox)["vmm"] == "qemu":
        wait_for("the guest to use the rest", lambda: os.statvfs(vms.folder).f_bavail == 0)
        vms.free()
        site.expect_one_attempt(copy, "")
        site.sh(sandbox, "sudo sysctl -q vm.drop_caches=3")
    else:  # The others cannot hold a guest back, so its write fails.
        expect(site.finished(copy)["result"]["exitCode"], 1, "the copy's exit code")
        vms.free()
        site.sh(sandbox, "cp /dev/shm/data .")
    site.sh(sandbox, "cmp data /dev/shm/data")


def hang_nats(site):
    site.start()
    work = WorkInFlight(site)
    before = site.up.members()
    # The worker comes back well after its lease has expired, and after the api.
    os.kill(before["up"], signal.SIGSTOP)
    os.kill(before["nats"], signal.SIGSTOP)
    hung_at = time.monotonic()
    wait_for("/readyz to tell", obstacle)
    log = site.up.process.log
    wait_for("the worker to give up", lambda: "lease" in log.read_text())
    wait_for("the lease to expire", lambda: time.monotonic() > hung_at + LEASE_SECONDS)
    os.kill(before["worker-1"], signal.SIGSTOP)
    os.kill(before["up"], signal.SIGCONT)

    wait_for("NATS to be restarted", lambda: not obstacle(), RECOVERY_SECONDS)
    expect(site.rest("GET", work.sandbox)["state"], "RUNNING", "the sandbox, without its worker")
    os.kill(before["worker-1"], signal.SIGCONT)
    work.expect_whole()
    after = site.up.members()
    expect([name for name in before if before[name] != after[name]], ["nats"], "what restarted")
