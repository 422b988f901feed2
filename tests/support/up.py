"""A real `bulkhead up`, for the tests that are written in Python."""

import json
import time

from clients import PATIENCE, NatsNode, Rest
from process import Process

ADDRESS = "127.0.0.1:7420"  # The test has a network of its own.


def wait_for(what, condition, patience=PATIENCE):
    """Returns what the condition came to."""
    deadline = time.monotonic() + patience
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience} s for {what}")
        time.sleep(0.1)
    return outcome


class Up:
    def __init__(self, binary, folder, config="", arguments=()):
        self.data = folder / "data"
        (folder / "logs").mkdir(exist_ok=True)
        (folder / "config.toml").write_text(config)
        argv = [binary, "up", "--data", self.data, "--config", "config.toml", "--listen", ADDRESS]
        self.process = Process("up", [*argv, *arguments], folder)

    def start(self):
        env = self.data / "env"
        env.unlink(missing_ok=True)
        self.process.start()
        wait_for("the stack to start", lambda: self.process.crashed() or env.exists())
        if self.process.crashed():
            raise RuntimeError(f"the stack did not start:\n{self.process.log.read_text()}")
        self.installation = json.loads((self.data / "installation.json").read_text())
        self.rest = Rest(ADDRESS, self.installation["apiKey"])
        port, password = self.installation["natsPort"], self.installation["natsPassword"]
        self.nats = NatsNode("127.0.0.1", port, "bulkhead", password)

    def stop(self):
        """Returns its exit code."""
        self.process.terminate()
        wait_for("the stack to stop", lambda: self.process.exit_code() is not None)
        return self.process.exit_code()

    def members(self):
        """The process id of `up`, and of each server and role, by name."""
        rows = [line.split("\t") for line in (self.data / "processes").read_text().splitlines()]
        return {"up": self.process.pid} | {name: int(pid) for name, pid, _ in rows}
