"""A real `bulkhead up`, with two mock origins for its guests."""

import os
import subprocess

from origin import Origin
from up import Up

# A pool of fixed size, so that quiet points compare, and garbage that is collected at once.
_CONFIG = """
pool.max_ready = 0
sandboxes.collect_interval_ms = 1000
worker.max_jobs = 12
"""


class Stack(Up):
    def __init__(self, binary, folder):
        self.origins = [Origin("plain.test"), Origin("secure.test", folder / "origin.crt")]
        arguments = ["--pool", "2", "--upstream-ca", folder / "origin.crt"]
        for origin in self.origins:
            arguments += ["--resolve", origin.route]
        super().__init__(binary, folder, _CONFIG, arguments)

    def redis(self, *command):
        argv = ["redis-cli", "-e", "-p", str(self.installation["redisPort"]), *command]
        variables = os.environ | {"REDISCLI_AUTH": self.installation["redisPassword"]}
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
