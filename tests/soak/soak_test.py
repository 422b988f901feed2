#!/usr/bin/env python3
"""Runs rounds of mixed jobs and sandboxes on `bulkhead up`, and checks that nothing in it grows."""

import argparse
import json
import random
import shutil
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))

import census
import growth
import jobs
import namespaces
import sandboxes
from client import Client, expect
from growth import MIB, Measure
from stack import Stack

PROGRAMS = ["nats-server", "redis-server", "redis-cli", "ip", "openssl", "unshare", "setpriv"]
CLIENTS = 3
PER_PROCESS = ["memory", "descriptors", "threads"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seed", type=int, default=1, help="picks the data and the order of work")
    arguments = parser.parse_args()
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        parser.error(f"it needs {', '.join(missing)} on the PATH")

    namespaces.isolate()
    folder = Path(tempfile.mkdtemp(prefix="bulkhead-soak-"))
    stack = Stack(arguments.binary.resolve(), folder)
    samples = []
    try:
        stack.start()
        soak(stack, arguments.minutes, random.Random(arguments.seed), samples)
        trends = growth.trends(samples)
        print_table(trends)
        problems = [f"{trend.measure} grew: {change(trend)}" for trend in trends if trend.grew]
    except Exception as error:
        traceback.print_exc()
        problems = [f"the run broke off: {error}"]
    if (code := stack.stop()) != 0:
        problems.append(f"the stack ended with {code}")
    if left := census.processes():
        problems.append(f"{len(left)} processes outlived the stack")

    if not problems:
        shutil.rmtree(folder)
        print(f"Passed with seed {arguments.seed}.")
        return 0
    series = {str(each): [sample.get(each) for sample in samples] for each in set().union(*samples)}
    (folder / "samples.json").write_text(json.dumps(series, sort_keys=True))
    print(*problems, sep="\n")
    print(f"Failed with seed {arguments.seed}. The logs, data and samples are in {folder}.")
    return 1


def soak(stack, minutes, chance, samples):
    """Adds a sample after each round."""
    members = stack.members()
    client = Client(stack.rest)
    resident = sandboxes.Resident(client, stack.origins[1])
    work = one_round(stack.origins, resident)
    began = time.monotonic()
    print("   s  rounds   jobs  sandboxes  processes  MiB of the roles")
    while time.monotonic() - began < minutes * 60:
        chance.shuffle(work)
        with ThreadPoolExecutor(CLIENTS) as clients:
            steps = [clients.submit(step, client, chance.randbytes(8).hex()) for step in work]
        for step in steps:
            step.result()
        expect(stack.members(), members, "the list of processes, which a restart changes,")
        samples.append(sample := census.at_quiet_point(stack, client, resident))
        memory = sum(sample[Measure(name, "memory")] for name in members.keys() - {"nats", "redis"})
        print(
            f"{time.monotonic() - began:4.0f} {len(samples):7} {len(client.jobs):6} "
            f"{len(client.deletions):10} {sample[Measure('stack', 'processes')]:10} "
            f"{memory / MIB:17.1f}"
        )
    retained = sum(client.job_blobs) / MIB
    print(f"\nRetained, and left out below: {len(client.jobs)} jobs, {retained:.0f} MiB of blobs,")
    print(f"the audit and activity logs, and {client.tombstones()} records of deleted sandboxes.\n")


def one_round(origins, resident):
    """The same work each time, so that the quiet points between rounds compare."""
    return [
        *[jobs.python_with_input, jobs.bash_with_variable, jobs.command] * 4,
        *[partial(jobs.egress, origin) for origin in origins],
        partial(jobs.denied_egress, origins[0]),
        jobs.failure,
        jobs.signal,
        jobs.invalid_spec,
        jobs.time_out,
        jobs.cancellation_at_once,
        jobs.cancellation_under_way,
        jobs.followed_output,
        jobs.large_output,
        jobs.truncated_output,
        jobs.collected_files,
        sandboxes.whole_life,
        resident.visit,
    ]


def print_table(trends):
    """A row for each process, and then a line for each other measure."""
    changes = {trend.measure: change(trend) for trend in trends}
    print("After the warm-up -> at the end")
    print(f"{'':20}", *(f"{kind:>20}" for kind in PER_PROCESS))
    for name in [measure.subject for measure in changes if measure.kind == "threads"]:
        print(f"{name:20}", *(f"{changes.pop(Measure(name, kind)):>20}" for kind in PER_PROCESS))
    for measure, text in changes.items():
        print(f"{measure!s:20}{text:>21}")


def change(trend):
    if trend.measure.kind in ("memory", "disk"):
        return f"{trend.early / MIB:.1f} -> {trend.late / MIB:.1f} MiB"
    return f"{trend.early:g} -> {trend.late:g}"


if __name__ == "__main__":
    sys.exit(main())
