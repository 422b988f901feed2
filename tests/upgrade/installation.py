"""One data folder, on which any build of Bulkhead can be started."""

import contextlib
import http.client
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

from origin import Origin
from up import ADDRESS, Up, wait_for

PATIENCE = 900  # Each build rehearses a template at its first use.
# What tools/test_clients.sh installed.
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bulkhead"
CLIENT_PYTHON = _CACHE / "clients/python/bin/python"


def get(target, headers):
    """The status and the body, for a request that has no API key."""
    with contextlib.closing(http.client.HTTPConnection(ADDRESS, timeout=PATIENCE)) as connection:
        connection.request("GET", target, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def succeed(*argv, **options):
    """What the program printed."""
    done = subprocess.run(argv, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, f"{argv} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


class Installation:
    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data"
        self.origin = Origin("api.example.test", folder / "origin.crt")

    def start(self, binary, servers=None):
        """For a release, `servers` is a folder whose programs it is to find first."""
        arguments = ["--pool", "0", "--resolve", self.origin.route, "--upstream-ca", "origin.crt"]
        self._up = Up(binary, self.folder, arguments=arguments)
        of_release = {"PATH": f"{servers}:{os.environ['PATH']}", "BULKHEAD_TEST_VMM": "qemu"}
        with mock.patch.dict(os.environ, of_release if servers else {}):
            self._up.start()
        self.admin = self._up.rest
        lines = (self.data / "env").read_text().replace("'", "").splitlines()
        self.variables = dict(line.removeprefix("export ").split("=", 1) for line in lines)

    def stop(self):
        assert self._up.stop() == 0, "the stack did not stop cleanly"

    @contextlib.contextmanager
    def stopping_with_a_backlog(self):
        """No job that is submitted within this runs before the stack has stopped."""
        dispatcher = self._up.members()["dispatcher-1"]
        os.kill(dispatcher, signal.SIGSTOP)
        yield
        self._up.process.terminate()
        wait_for("the stack to restart nothing", lambda: not (self.data / "env").exists())
        os.kill(dispatcher, signal.SIGKILL)
        wait_for("the stack to stop", lambda: self._up.process.exit_code() is not None)

    def python(self, *arguments):
        """Runs a program that uses the published clients."""
        return succeed(CLIENT_PYTHON, "-B", *arguments, env=os.environ | self.variables)

    def show_log(self):
        for log in self.folder.glob("logs/*"):
            print(*log.read_text().splitlines()[-60:], sep="\n", file=sys.stderr)
