"""Checks that today's build takes over from a release.

Usage: upgrade_test.py BINARY --release FOLDER [--write-samples] [-k PATTERN]
       upgrade_test.py BINARY --sample FOLDER [-k PATTERN]

A release's folder is one that build_releases.sh printed. It runs in namespaces with no way out.
"""

import argparse
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "support"))

import machines  # noqa: E402
import namespaces  # noqa: E402
import records  # noqa: E402
import sample  # noqa: E402
from installation import Installation  # noqa: E402
from programs import Programs  # noqa: E402


class FromSample(records.Records, unittest.TestCase):
    pass


class FromRelease(records.Records, machines.Machines, Programs, unittest.TestCase):
    pass


def use_release(installation, release, with_machines):
    installation.start(release / "build/bulkhead", servers=release / "servers")
    facts = records.store(installation)
    if with_machines:
        machines.store(facts)
    with installation.stopping_with_a_backlog():
        records.queue(installation, facts)
        if with_machines:
            machines.queue(facts)
    return facts


def main(installation, options, for_unittest):
    if options.write_samples:
        release = options.release
        facts = use_release(installation, release, with_machines=False)
        target = HERE / "samples" / release.name
        sample.write(target, installation.data, facts, release / "servers/nats-server")
        return True
    if options.sample:
        case = FromSample
        case.facts = sample.read(options.sample, installation.data, shutil.which("nats-server"))
    else:
        case = FromRelease
        case.release, case.examples = options.release, options.release / "examples"
        case.facts = use_release(installation, options.release, with_machines=True)
    case.installation, case.today = installation, options.binary
    installation.start(options.binary)
    run = unittest.main(argv=["", case.__name__, *for_unittest], verbosity=2, exit=False)
    installation.stop()
    return run.result.wasSuccessful()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("binary", type=lambda text: Path(text).resolve())
    source = parser.add_mutually_exclusive_group(required=True)
    for name in ("--release", "--sample"):
        source.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--write-samples", action="store_true")
    arguments = parser.parse_known_args()
    namespaces.isolate()
    with tempfile.TemporaryDirectory(prefix="bulkhead-upgrade-") as folder:
        installation = Installation(Path(folder))
        passed = False
        try:
            passed = main(installation, *arguments)
        finally:
            if not passed:
                installation.show_log()
    sys.exit(0 if passed else 1)
