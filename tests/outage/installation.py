"""One scenario's stack, its disks and its mock origin, and what scenarios say to them."""

import contextlib
import os
import signal
import subprocess

from clients import PATIENCE, Refused, Unavailable, fetch
from origin import Origin
from process import state_of
from up import ADDRESS, Up, wait_for


def expect(actual, wanted, what):
    if actual != wanted:
        raise AssertionError(f"{what} is {actual!r:.500}, and should be {wanted!r:.500}")


def bash(code, **more):
    return {"language": "bash", "code": code, "timeoutMs": 120_000, **more}


def failure_of(call, *arguments):
    """Its message, or nothing if it succeeds."""
    try:
        call(*arguments)
    except (Refused, Unavailable) as error:
        return str(error)
    return ""


def obstacle():
    """What the api's /readyz says, or nothing if it is ready."""
    return failure_of(fetch, ADDRESS, "GET", "/readyz")


class Installation:
    def __init__(self, binary, folder):
        self.data = folder / "data"
        self.origin = Origin("plain.test")
        self.policy = {"allow": [{"host": self.origin.name}]}
        self.up = None
        self._binary = binary
        self._folder = folder

    def start(self, config=""):
        arguments = ["--pool", "1", "--resolve", self.origin.route]
        self.up = Up(self._binary, self._folder, "pool.max_ready = 0\n" + config, arguments)
        self.up.start()
        self.rest = self.up.rest

    def freeze(self):
        """Stops every process in its tracks, and returns their ids."""
        # Parents first: one that is in vfork cannot stop until its child has run on to exec.
        members = self.up.members().values()
        _signal(members, signal.SIGSTOP)
        wait_for("all to stop", lambda: all(state_of(pid) in "TZ" for pid in members))
        # With no wait: a VMM that needs a page from its stopped worker can only be killed.
        family = [self.up.process.pid, *self.up.process.descendants()]
        _signal(family, signal.SIGSTOP)
        return family

    def halt(self, meanwhile=lambda: None):
        """Freezes every process, and only after `meanwhile` ends them."""
        family = self.freeze()
        meanwhile()
        _signal([*family, *self.up.process.descendants()], signal.SIGKILL)
        self.up.process.kill()

    def close(self):
        if self.up and self.up.process.exit_code() is None:
            self.halt()
        self.origin.shutdown()
        for folder in [*self.data.glob("*"), self.data]:
            if folder.is_mount():
                subprocess.run(["umount", "--lazy", folder], check=True)

    def logs(self):
        files = [*self.data.glob("logs/nats.log"), *self._folder.glob("logs/*")]
        return "\n".join(file.read_text(errors="replace")[-12_000:] for file in files)

    def submit(self, spec):
        return self.rest("POST", "/v1/jobs", spec)["id"]

    def finished(self, job, rest=None):
        reply = (rest or self.rest)("GET", f"/v1/jobs/{job}?wait={PATIENCE - 10}")
        expect(reply["state"], "FINISHED", f"the state of job {job}")
        return reply

    def expect_one_attempt(self, job, stdout):
        reply = self.finished(job)
        result = reply["result"]
        outcome = (reply["attempts"], result["outcome"], result["stderr"], result["stdout"])
        expect(outcome, (1, "EXITED", "", stdout), f"job {job}")

    def create_sandbox(self, **spec):
        """Returns its path."""
        sandbox = self.rest("POST", "/v1/sandboxes", {"snapshotIntervalMs": 0, **spec})
        return f"/v1/sandboxes/{sandbox['id']}"

    def sh(self, sandbox, code):
        result = self.rest("POST", f"{sandbox}/exec", bash(code))
        expect((result["exitCode"], result["stderr"]), (0, ""), f"the end of {code!r}")
        return result["stdout"]


def _signal(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
