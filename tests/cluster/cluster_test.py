"""Runs a cluster of real servers in namespaces of its own, strikes it, and checks its history."""

import argparse
import os
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))

import checker
import drain
import namespaces
from cluster import Cluster
from faults import FAULTS
from load import Load

SCENARIOS = ["drain", *FAULTS]
PROGRAMS = ["nats-server", "redis-server", "weed", "ip", "openssl", "unshare", "nsenter", "setpriv"]
SKIPPED = 77


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("scenario", nargs="*", help=f"{', '.join(SCENARIOS)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenario) - set(SCENARIOS):
        parser.error(f"unknown scenario {min(unknown)}; available: {', '.join(SCENARIOS)}")
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        print(f"The cluster test needs {', '.join(missing)} on the PATH, and did not run.")
        return 1 if os.environ.get("BULKHEAD_TEST_SKIP_NOTHING") else SKIPPED

    namespaces.isolate()
    seed = int(os.environ.get("BULKHEAD_TEST_SEED", 1))
    folder = Path(tempfile.mkdtemp(prefix="bulkhead-cluster-"))
    cluster = Cluster(arguments.binary.resolve(), folder, host_count=3)
    problems = []
    try:
        run(cluster, arguments.scenario or SCENARIOS, seed)
    except Exception as error:
        traceback.print_exc()
        problems.append(f"the run broke off, so jobs may lack results: {error}")
    cluster.stop()

    problems += checker.violations(cluster.history)
    print_summary(cluster.history)
    if not problems:
        shutil.rmtree(folder)
        print(f"Passed with seed {seed}.")
        return 0
    shutil.rmtree(folder / "data")
    (folder / "history.json").write_text(cluster.history.to_json())
    print(*problems, f"Failed with seed {seed}. The logs and history are in {folder}.", sep="\n")
    return 1


def run(cluster, scenarios, seed):
    load = Load(cluster, seed)
    began = time.monotonic()

    def announce(step):
        print(f"{time.strftime('%T', time.gmtime())} {time.monotonic() - began:4.0f} s  {step}")

    announce("start")
    cluster.start()
    if "drain" in scenarios:
        announce("drain")
        drain.there_and_back(cluster, load)
    if faults := [name for name in scenarios if name in FAULTS]:
        announce("load")
        for _ in range(2):
            load.add_sandbox(snapshot_interval_ms=15_000)
        load.start_stream()
        random.Random(seed).shuffle(faults)
    for name in faults:
        announce(name)
        FAULTS[name](cluster, load)
        load.await_progress()
    announce("finish")
    load.finish()


def print_summary(history):
    jobs = history.submissions
    results = {answer.job: answer for answer in history.answers}.values()
    outcomes = Counter(result.outcome for result in results)
    sandboxes = {beat.sandbox for beat in history.beats}
    moves = sum(len(checker.moves(history.beats_of(sandbox))) for sandbox in sandboxes)
    print(
        f"Faults:    {len(history.faults)}",
        f"Jobs:      {len(jobs)} accepted, {sum(job.via == 'nats' for job in jobs)} over NATS, "
        f"{sum(job.egress for job in jobs)} with egress, "
        f"{sum(job.volume for job in jobs)} with a volume",
        f"Results:   {', '.join(f'{count} {name}' for name, count in outcomes.most_common())}; "
        f"{sum(result.attempts > 1 for result in results)} after a rerun",
        f"Sandboxes: {len(sandboxes)}, with {len(history.beats)} beats and {moves} moves",
        sep="\n",
    )


if __name__ == "__main__":
    sys.exit(main())
