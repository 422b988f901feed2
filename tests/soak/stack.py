"""A real `bulkhead up`, with two mock origins for its guests."""

import json
import os
import subprocess
import time

from clients import NatsNode, Rest
from origin import Origin
from process import Process

PATIENCE = 180

# A pool of fixed size, so that quiet points compare, and garbage that is collected at once.
_CONFIG = """
pool.max_ready = 0
sandboxes.collect_interval_ms = 1000
worker.max_jobs = 12
"""


def wait_for(what, condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE} s for {what}")
        time.sleep(0.1)


class Stack:
    def __init__(self, binary, folder):
        self.data = folder / "data"
        self.origins = [Origin("plain.test"), Origin("secure.test", folder / "origin.crt")]
        (folder / "logs").mkdir()
        (folder / "config.toml").write_text(_CONFIG)
        argv = [binary, "up", "--data", self.data, "--config", "config.toml", "--pool", "2"]
        argv += ["--listen", "127.0.0.1:7420", "--upstream-ca", folder / "origin.crt"]
        for origin in self.origins:
            argv += ["--resolve", origin.route]
        self._up = Process("up", argv, folder)

    def start(self):
        self._up.start()
        wait_for("the stack to start", lambda: self._up.crashed() or (self.data / "env").exists())
        if self._up.crashed():
            raise RuntimeError(f"the stack did not start:\n{self._up.log.read_text()}")
        self._installation = json.loads((self.data / "installation.json").read_text())
        self.rest = Rest("127.0.0.1:7420", self._installation["apiKey"])
        port, password = self._installation["natsPort"], self._installation["natsPassword"]
        self.nats = NatsNode("127.0.0.1", port, "bulkhead", password)

    def stop(self):
        """Returns its exit code."""
        self._up.terminate()
        wait_for("the stack to stop", lambda: self._up.exit_code() is not None)
        return self._up.exit_code()

    def members(self):
        """The process id of `up`, and of each server and role, by name."""
        rows = [line.split("\t") for line in (self.data / "processes").read_text().splitlines()]
        return {"up": self._up.pid} | {name: int(pid) for name, pid, _ in rows}

    def redis(self, *command):
        argv = ["redis-cli", "-e", "-p", str(self._installation["redisPort"]), *command]
        variables = os.environ | {"REDISCLI_AUTH": self._installation["redisPassword"]}
        return subprocess.check_output(argv, env=variables, text=True)

    def is_idle(self):
        """Nothing is queued or runs, and the pool is full."""
        pool = self.rest("GET", "/v1/pool")
        return (
            bool(pool["workers"])
            and not any(worker["running"] for worker in pool["workers"])
            and not any(queue["unfinished"] for queue in pool["queues"])
            and all(each["ready"] == each["target"] for each in pool["templates"])
        )
