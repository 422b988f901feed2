"""A worker that is told to stop finishes its job, and its sandbox counts on elsewhere."""

import time
from itertools import pairwise

from checker import follows
from cluster import PATIENCE, expect
from history import Fault

FETCHED = "bulkhead_blob_fetched_bytes_total"
# A first move uploads the template too, while other tests take most of the CPU.
FIRST_MOVE_PATIENCE = 360


def there_and_back(cluster, load):
    # With no rolling snapshot to fall back on, only the drain can save the counter.
    sandbox = load.add_sandbox(snapshot_interval_ms=0)
    home = load.next_beat(sandbox).host

    job = load.hold_job([home])
    refuge, there = _drain(cluster, load, sandbox, home, job, FIRST_MOVE_PATIENCE)
    cluster.workers[home].start()
    cluster.await_health()
    bystanders = cluster.hosts.keys() - {home, refuge}
    for host in bystanders:  # So that the sandbox can only go home.
        _await_exit(cluster, _begin_drain(cluster, host))
    _, back = _drain(cluster, load, sandbox, refuge)
    for host in (refuge, *bystanders):
        cluster.workers[host].start()
    cluster.await_health()
    load.await_progress()
    load.remove_sandbox(sandbox)

    for earlier, later in pairwise(cluster.history.beats_of(sandbox)):
        expect(follows(earlier, later), f"the counter went from {earlier} to {later}")
    print(f"  the move fetched {there / 2**20:.1f} MiB, and the move back {back / 2**20:.1f} MiB")
    expect(0 < back < there / 3, "the move back did not fetch much less")


def _drain(cluster, load, sandbox, host, job=None, patience=PATIENCE):
    """Returns the sandbox's new host, and the bytes which that fetched."""
    others = [name for name in cluster.pool() if name != host]
    fetched = {name: cluster.metric(cluster.workers[name], FETCHED) for name in others}
    fault = _begin_drain(cluster, host)
    if job:
        cluster.wait("the drain to show", lambda: cluster.pool()[host]["draining"])
        newcomers = [load.submit(egress=True) for _ in range(3)]
        expect(host not in map(load.host_of, newcomers), "a draining worker took a job")
        load.release(job)
        result = load.result_of(job)
        expect((result.outcome, result.attempts) == ("EXITED", 1), f"the drain cost {job}")
    refuge = load.next_beat(sandbox, away_from=host, patience=patience).host
    _await_exit(cluster, fault)
    return refuge, cluster.metric(cluster.workers[refuge], FETCHED) - fetched[refuge]


def _begin_drain(cluster, host):
    fault = Fault(f"drain {host}", time.monotonic(), host=host)
    cluster.history.faults.append(fault)
    cluster.workers[host].terminate()
    return fault


def _await_exit(cluster, fault):
    worker = cluster.workers[fault.host]
    cluster.wait(f"{worker.name} to exit", lambda: worker.exit_code() is not None)
    expect(worker.exit_code() == 0, f"{worker.name} exited with {worker.exit_code()}")
    fault.end = time.monotonic()
