"""The faults. Each puts work on its victim, strikes, sees that it bit, and repairs the damage."""

import contextlib
import os
import signal
import time

from checker import LEASE_SECONDS
from clients import Unavailable
from cluster import expect
from history import Absence, Fault
from load import LARGE
from process import is_vmm

S3_OUTAGE_SECONDS = 20


def kill_api(cluster, load):
    with _spared(load, load.hold_job()), _fault(cluster, "kill api"):
        failures = cluster.rest.failures
        cluster.api.kill()
        cluster.wait("requests to fail", lambda: cluster.rest.failures > failures)
        load.result_of(load.submit(via="nats"))
        cluster.api.start()


def kill_dispatchers(cluster, load):
    """One after the other, so the one that has the held job is among them."""
    with _spared(load, load.hold_job()):
        for dispatcher in cluster.dispatchers:
            with _fault(cluster, f"kill {dispatcher.name}"):
                dispatcher.kill()
                load.await_progress()
                dispatcher.start()


def kill_gateway(cluster, load):
    job, sandbox, host = _job_beside_sandbox(load)
    with _spared(load, job), _fault(cluster, f"kill the gateway of {host}"):
        cluster.gateways[host].kill()
        cluster.wait("the sandbox to fall silent", lambda: _silence(cluster, sandbox) > 2)
        cluster.gateways[host].start()


def kill_redis(cluster, load):
    with _spared(load, load.hold_job()), _fault(cluster, "kill Redis"):
        cluster.redis.kill()
        for role in (*cluster.dispatchers, *cluster.workers.values()):
            cluster.wait(f"{role.name} to miss Redis", lambda role=role: not cluster.is_ready(role))
        cluster.redis.start()


def kill_nats_leaders(cluster, load):
    for stream in ("bulkhead_leases", "bulkhead_queue_default"):
        with _spared(load, load.hold_job()):
            leader = cluster.wait("a leader", lambda stream=stream: _leaders(cluster).get(stream))
            with _fault(cluster, f"kill {leader}, which leads {stream}"):
                cluster.nats[leader].kill()
                load.await_progress()
                cluster.nats[leader].start()
                cluster.wait("every replica to catch up", lambda: _leaders(cluster))


def kill_s3(cluster, load):
    with _s3_outage(cluster, load, "kill the S3 server"):
        cluster.s3.kill()
    cluster.s3.start()


def fail_s3(cluster, load):
    with _s3_outage(cluster, load, "make S3 fail"):
        cluster.s3_front.failing = True
    cluster.s3_front.failing = False


def kill_vmms(cluster, load):
    with _doomed_host(cluster, load, "kill the VMMs of") as (_, _, host):
        for vmm in cluster.workers[host].vmms():
            with contextlib.suppress(ProcessLookupError):
                os.kill(vmm, signal.SIGKILL)


def kill_worker(cluster, load):
    """While S3 fails, so that the first try to recover its sandbox fails too."""
    with _doomed_host(cluster, load, "kill the worker of") as (_, sandbox, host):
        target = f"/v1/sandboxes/{sandbox}"
        cluster.rest("POST", f"{target}/snapshots", {"name": "in no other host's cache"})
        cluster.s3_front.failing = True
        cluster.workers[host].kill()
        cluster.wait(
            "a recovery to fail",
            lambda: "could not be resumed" in cluster.rest("GET", target)["pauseReason"],
        )
        cluster.s3_front.failing = False
        load.next_beat(sandbox, away_from=host)
        cluster.workers[host].start()


def freeze_worker(cluster, load):
    with _doomed_host(cluster, load, "freeze the worker of") as (job, sandbox, host):
        worker = cluster.workers[host]
        worker.freeze()
        _outlast_lease(cluster, load, job, sandbox, host)
        expect(worker.vmms(), "no VM ran on beside the frozen worker")
        worker.wake()


def partition_host(cluster, load):
    with _doomed_host(cluster, load, "partition") as (job, sandbox, host):
        cluster.hosts[host].partition()
        _outlast_lease(cluster, load, job, sandbox, host)
        cluster.hosts[host].rejoin()


FAULTS = {
    "api": kill_api,
    "dispatcher": kill_dispatchers,
    "gateway": kill_gateway,
    "redis": kill_redis,
    "nats": kill_nats_leaders,
    "s3": kill_s3,
    "s3-errors": fail_s3,
    "vmm": kill_vmms,
    "worker": kill_worker,
    "freeze": freeze_worker,
    "partition": partition_host,
}


@contextlib.contextmanager
def _fault(cluster, name, host=None):
    """Lasts until the cluster is whole again."""
    fault = Fault(name, time.monotonic(), host=host)
    cluster.history.faults.append(fault)
    yield
    cluster.await_health()
    fault.end = time.monotonic()


@contextlib.contextmanager
def _spared(load, job):
    """The held job must outlast the block."""
    yield
    load.release(job)
    expect(load.result_of(job).outcome == "EXITED", f"{job} did not survive")


@contextlib.contextmanager
def _doomed_host(cluster, load, verb):
    """Gives a job, a sandbox and their host. The block must cost it all of its VMs."""
    job, sandbox, host = _job_beside_sandbox(load)
    recoveries = _recoveries(cluster, sandbox)
    cluster.wait("a second job there", lambda: cluster.pool()[host]["running"] > 1)
    vmms = cluster.workers[host].vmms()
    expect(len(vmms) >= 2, f"the VMMs of {host} were not found")
    with _fault(cluster, f"{verb} {host}", host):
        yield job, sandbox, host
        expect(load.result_of(job).outcome == "LOST", f"{job} was not lost with its VM")
        cluster.wait("the sandbox to recover", lambda: _recoveries(cluster, sandbox) > recoveries)
        cluster.wait("the old VMMs to end", lambda: not any(map(is_vmm, vmms)))


def _outlast_lease(cluster, load, job, sandbox, host):
    """Waits until the sandbox runs elsewhere, and its first copy has had time to be heard."""
    start = time.monotonic()
    load.next_beat(sandbox, away_from=host)
    load.result_of(job)  # A worker that is back before its job is given up may keep it.
    cluster.wait("the lease to be well over", lambda: time.monotonic() > start + LEASE_SECONDS + 3)
    load.next_beat(sandbox)
    cluster.history.absences.append(Absence(host, start, time.monotonic()))


@contextlib.contextmanager
def _s3_outage(cluster, load, name):
    """The block begins the outage. A job that may not run again ends in it, with a large result."""
    job = load.hold_job(output_bytes=LARGE)
    failures = cluster.s3_front.failures
    with _fault(cluster, name):
        yield
        end = time.monotonic() + S3_OUTAGE_SECONDS
        load.release(job)
        load.result_of(load.submit())
        cluster.wait("S3 to be missed", lambda: cluster.s3_front.failures > failures)
        cluster.wait("the outage to pass", lambda: time.monotonic() > end)
        expect(not cluster.history.answers_of(job), f"{job} ended without S3")


def _job_beside_sandbox(load):
    """Returns a held job, a sandbox, and the host that has both."""
    sandboxes = {load.next_beat(sandbox).host: sandbox for sandbox in load.sandboxes}
    job = load.hold_job(sandboxes.keys())
    host = load.host_of(job)
    return job, sandboxes[host], host


def _silence(cluster, sandbox):
    return time.monotonic() - cluster.history.beats_of(sandbox)[-1].at


def _recoveries(cluster, sandbox):
    return cluster.rest("GET", f"/v1/sandboxes/{sandbox}").get("recovery", {}).get("count", 0)


def _leaders(cluster):
    """The node that leads each stream. Unavailable until all have three current replicas."""
    listing = cluster.nats_clients[0].request("$JS.API.STREAM.LIST")
    groups = {stream["config"]["name"]: stream["cluster"] for stream in listing["streams"]}
    behind = {
        name: group
        for name, group in groups.items()
        if sum(peer["current"] for peer in group.get("replicas", [])) != 2
    }
    if behind or listing.get("missing"):
        raise Unavailable(f"streams are behind: {behind or listing['missing']}")
    return {name: group["leader"] for name, group in groups.items()}
