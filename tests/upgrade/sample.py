"""The few records of a release that are checked in, as a folder.

    streams.json   every stream, with its settings and messages
    files/         what the records need of the data folder, each file gzipped
    facts.json     what the release answered

Its keys open nothing but the sample itself.
"""

import contextlib
import gzip
import json
import shutil
import subprocess
from pathlib import Path

from installation import CLIENT_PYTHON, succeed

_FILES = ["blobs/jobs/*/*", "keys/sealing.*"]


@contextlib.contextmanager
def _streams_of(data, nats_server):
    """Gives a function that runs streams.py, while a server has the data folder open."""
    argv = [nats_server, "--jetstream", "--store_dir", data, "--addr", "127.0.0.1"]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as server:
        try:
            program = [CLIENT_PYTHON, "-B", Path(__file__).with_name("streams.py")]
            yield lambda verb, file: succeed(*program, verb, "nats://127.0.0.1:4222", file)
        finally:
            server.terminate()


def write(sample, data, facts, nats_server):
    shutil.rmtree(sample, ignore_errors=True)
    for file in (file for pattern in _FILES for file in data.glob(pattern)):
        copy = sample / "files" / f"{file.relative_to(data)}.gz"
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(gzip.compress(file.read_bytes(), mtime=0))
    with _streams_of(data, nats_server) as streams:
        streams("dump", sample / "streams.json")
    (sample / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")


def read(sample, data, nats_server):
    """Makes the data folder, and returns the facts."""
    for copy in (sample / "files").rglob("*.gz"):
        file = data / copy.relative_to(sample / "files").with_suffix("")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(gzip.decompress(copy.read_bytes()))
    with _streams_of(data, nats_server) as streams:
        streams("load", sample / "streams.json")
    return json.loads((sample / "facts.json").read_text())
