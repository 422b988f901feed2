"""Full disks, a NATS that hangs, and power cuts, under `bulkhead up`.

Usage: outage_test.py BULKHEAD [SCENARIO...]
"""

import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))

import namespaces
import outages
import power_cuts
import tenants
from installation import Installation

SKIPPED = 77
FULL_SIZE = bool(os.environ.get("BULKHEAD_TEST_FULL_SIZE"))

SCENARIOS = {
    "FullDisks.OfJetStream": outages.fill_jetstream,
    "FullDisks.UnderAQueue": outages.fill_jetstream_under_a_queue,
    "FullDisks.OfBlobsAndVms": outages.fill_blobs_and_vm_disks,
    "HungNats": outages.hang_nats,
    "ManyTenants": lambda site: tenants.serve_many(site, 1000 if FULL_SIZE else 20),
    "PowerCuts": lambda site: power_cuts.survive(site, 20 if FULL_SIZE else 2, "ext4"),
    "PowerCuts.OnXfs": lambda site: power_cuts.survive(site, 5, "xfs"),
    "PowerCuts.WithoutSync": power_cuts.lose_work_without_sync,
}
NEED_ROOT = ("ManyTenants", "PowerCuts")


def main():
    binary = Path(os.environ.get("BULKHEAD_TEST_BINARY", sys.argv[1])).resolve()
    names = sys.argv[2:] or list(SCENARIOS)
    if os.geteuid() != 0 and any(name.startswith(NEED_ROOT) for name in names):
        print("Skipped: only root can mount a loop device")
        return 1 if os.environ.get("BULKHEAD_TEST_SKIP_NOTHING") else SKIPPED
    namespaces.isolate()
    failed = [name for name in names if not passes(binary, name)]
    print(f"{len(names) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


def passes(binary, name):
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="bulkhead-") as folder:
        site = Installation(binary, Path(folder))
        try:
            SCENARIOS[name](site)
        except Exception:
            print(traceback.format_exc(), site.logs(), f"{name}: FAILED", sep="\n")
            return False
        finally:
            site.close()
    print(f"{name}: passed in {time.monotonic() - start:.0f} s")
    return True


if __name__ == "__main__":
    sys.exit(main())
