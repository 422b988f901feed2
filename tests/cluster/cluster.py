"""The servers and roles of one installation, each a process, and the ways to observe them."""

import json
import re
import subprocess
import time

import network
import servers
from clients import NatsNode, Rest, Unavailable, fetch
from history import History
from network import CONTROL_ADDRESS
from process import WITHOUT_CAPABILITIES, Process
from s3_front import S3Front
from servers import NATS_PORTS, PASSWORD, USER
from witness import Witness

PATIENCE = 120


class Failure(Exception):
    """The cluster did not do what a scenario needs in order to go on."""


def expect(condition, complaint):
    if not condition:
        raise Failure(complaint)


class Cluster:
    def __init__(self, binary, folder, host_count):
        self._binary = binary
        self._folder = folder
        for name in ("logs", "data"):
            (folder / name).mkdir()
        servers.make_certificates(folder)
        network.lay_bridges()
        hosts = [network.Host(number + 1) for number in range(host_count)]

        self.history = History()
        self.hosts = {host.name: host for host in hosts}
        self.witness = Witness(self.history, hosts)
        self.s3_front = S3Front()
        self.rest = Rest(f"{CONTROL_ADDRESS}:7420", PASSWORD)
        self.nats_clients = [
            NatsNode(CONTROL_ADDRESS, port, USER, PASSWORD, folder / "ca.crt")
            for port in NATS_PORTS.values()
        ]

        self.nats = {name: servers.nats(name, folder) for name in NATS_PORTS}
        self.redis = servers.redis(folder)
        self.s3 = servers.s3(folder)
        self.api = self._role("api", "api", 9000)
        self.dispatchers = [self._role("dispatcher", f"dispatcher-{n}", 9000 + n) for n in (1, 2)]
        self.workers = {h.name: self._role("worker", f"{h.name}-worker", 9000, h) for h in hosts}
        self.gateways = {h.name: self._role("gateway", f"{h.name}-gateway", 9001, h) for h in hosts}
        self._roles = [self.api, *self.dispatchers, *self.workers.values(), *self.gateways.values()]
        self._processes = [*self.nats.values(), self.redis, self.s3, *self._roles]

    def start(self):
        """All at once, as an orchestrator would: a role must wait for its servers."""
        for command in ("keygen", "prepare"):
            argv = [*WITHOUT_CAPABILITIES, self._binary, command, "--config", "api.toml"]
            subprocess.run(argv, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
        for process in self._processes:
            process.start()
        self.await_health()

    def stop(self):
        for process in reversed(self._processes):
            process.kill()

    def wait(self, what, condition, patience=PATIENCE):
        """Returns the condition's first true value."""
        deadline = time.monotonic() + patience
        obstacle = ""
        while time.monotonic() < deadline:
            for process in self._processes:
                expect(not process.crashed(), f"{process.name} ended by itself")
            try:
                if value := condition():
                    return value
            except Unavailable as error:
                obstacle = f" ({error})"
            time.sleep(0.2)
        raise Failure(f"waited {patience} s for {what}{obstacle}")

    def await_health(self):
        for role in self._roles:
            self.wait(f"{role.name} to be ready", lambda role=role: self.is_ready(role))
        self.wait("every worker to be in the pool", lambda: len(self.pool()) == len(self.hosts))

    def is_ready(self, role):
        try:
            return bool(fetch(role.monitor, "GET", "/readyz", timeout=5))
        except Unavailable:
            return False

    def metric(self, role, name):
        """The sum over all labels."""
        text = fetch(role.monitor, "GET", "/metrics")
        return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)))

    def pool(self):
        """The status of each worker, by host."""
        return {worker["name"]: worker for worker in self.rest("GET", "/v1/pool")["workers"]}

    def _role(self, role, name, monitor_port, host=None):
        address = host.control_address if host else CONTROL_ADDRESS
        monitor = f"{address}:{monitor_port}"
        settings = self._common_settings() | {
            "monitor.listen": monitor,
            "storage.data_dir": f"{self._folder}/data/{host.name if host else name}",
        }
        if host:
            settings["worker.name"] = host.name
            settings["worker.advertise"] = f"{address}:7421"
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
        (self._folder / f"{name}.toml").write_text("".join(lines))
        argv = [self._binary, role, "--config", f"{name}.toml"]
        return Process(name, argv, self._folder, host.enter if host else (), monitor)

    def _common_settings(self):
        nats_urls = [f"tls://{USER}:{PASSWORD}@{CONTROL_ADDRESS}:{p}" for p in NATS_PORTS.values()]
        return {
            "nats.url": ",".join(nats_urls),
            "nats.replicas": 3,
            "nats.tls_ca": f"{self._folder}/ca.crt",
            "redis.url": f"rediss://:{PASSWORD}@{CONTROL_ADDRESS}:{servers.REDIS_PORT}",
            "redis.tls_ca": f"{self._folder}/ca.crt",
            "s3.bucket": "bulkhead",
            "s3.endpoint": self.s3_front.url,
            "s3.access_key": USER,
            "s3.secret_key": PASSWORD,
            "api.listen": self.rest.address,
            "api.admin_key": PASSWORD,
            "pool.min_ready": 0,
            "pool.max_ready": 1,
            "worker.listen": "0.0.0.0:7421",
            "worker.max_jobs": 6,
            "worker.memory_mib": 6144,
            "worker.drain_timeout_ms": PATIENCE * 1000,
            "gateway.resolve": [self.witness.route],
            "storage.key": f"{self._folder}/keys/storage.key",
            "gateway.ca_certificate": f"{self._folder}/keys/ca.crt",
            "gateway.ca_key": f"{self._folder}/keys/ca.key",
            "gateway.sealing_public_key": f"{self._folder}/keys/sealing.pub",
            "gateway.sealing_private_key": f"{self._folder}/keys/sealing.key",
        }
