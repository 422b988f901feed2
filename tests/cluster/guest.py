"""Runs in the VMs, as `job NAME SECONDS BYTES [WITNESS]` or `counter NAME WITNESS`."""

import itertools
import os
import socket
import sys
import time

RUN = os.urandom(8).hex()


def tell(witness, path):
    """Repeats a request until the witness answers 200."""
    while True:
        try:
            with socket.create_connection((witness.encode(), 80), timeout=60) as connection:
                connection.sendall(f"GET {path} HTTP/1.1\r\nHost: {witness}\r\n\r\n".encode())
                if connection.recv(4096).startswith(b"HTTP/1.1 200"):
                    return
        except OSError:
            pass
        time.sleep(0.5)


def job(name, seconds, size, witness=None):
    if witness:
        tell(witness, f"/call/{name}/{RUN}")
    time.sleep(float(seconds))
    sys.stdout.write((RUN * int(size))[: int(size)])


def counter(name, witness):
    # A first move must fetch this, and a move back must not.
    ballast = os.urandom(16 << 20)  # noqa: F841
    for count in itertools.count(1):
        tell(witness, f"/beat/{name}/{RUN}/{count}")
        time.sleep(0.5)


{"job": job, "counter": counter}[sys.argv[1]](*sys.argv[2:])
