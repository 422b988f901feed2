"""How a test of the chart starts, runs programs and waits."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))

from namespaces import UNSHARE, ip

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BINARY = Path(os.environ.get("BULKHEAD_TEST_BINARY", ROOT / "build/bulkhead"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bulkhead"
# Not merely root of a user namespace.
IS_ROOT = os.geteuid() == 0 and "4294967295" in Path("/proc/self/uid_map").read_text()

_SKIPPED = 77


def main(*programs):
    """Runs the tests, which need these programs, in namespaces that have no way out.

    Their processes and temporary files end with them.
    """
    if os.getpid() == 1:
        ip("link set lo up")
        unittest.main(verbosity=2, warnings="ignore")

    for name in list(os.environ):
        if name.lower().endswith("_proxy") or (name.startswith("BULKHEAD_") and "__" in name):
            del os.environ[name]
    os.environ["PATH"] = f"{CACHE}/programs/bin:{os.environ['PATH']}:/usr/sbin"
    if missing := [program for program in programs if not shutil.which(program)]:
        print(f"These tests need {', '.join(missing)}, and did not run.")
        sys.exit(1 if os.environ.get("BULKHEAD_TEST_SKIP_NOTHING") else _SKIPPED)
    unshare = UNSHARE if os.geteuid() == 0 else [*UNSHARE, "--map-root-user"]
    with tempfile.TemporaryDirectory(prefix="bulkhead-chart-") as scratch:
        os.environ["TMPDIR"] = scratch
        sys.exit(subprocess.call([*unshare, sys.executable, "-B", *sys.argv]))


def new_folder():
    return Path(tempfile.mkdtemp())


def attempt(*argv, **options):
    return subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)


def run(*argv, **options):
    """Returns the program's output, and fails the test if the program fails."""
    done = attempt(*argv, **options)
    assert (
        done.returncode == 0
    ), f"{argv[0]} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def wait_for(condition, explain, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(seconds / 1200)
