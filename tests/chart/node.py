"""Stands in for a cluster: each pod is a network namespace on a bridge, and a Service a name."""

import socket
import subprocess
import urllib.request

from container import Runtime
from harness import CACHE, run, wait_for
from namespaces import NetworkNamespace, add_bridge
from release import containers_of, selects

# Making the base template's snapshot would take longer than all the rest.
_SNAPSHOTS = (CACHE / "snapshots", "/var/lib/bulkhead/cache/snapshots")


class Pod(NetworkNamespace):
    def __init__(self, workload, ordinal, number):
        super().__init__()
        self.workload = workload
        self.name = f"{workload['metadata']['name']}-{ordinal}"
        self.address = f"10.66.0.{number}"
        self.plug_into("pods", f"pod{number}", self.address)

    def passes(self, probe):
        try:
            if get := probe.get("httpGet"):
                return self.get(get["port"], get["path"]) is not None
            socket.create_connection((self.address, probe["tcpSocket"]["port"]), 5).close()
            return True
        except OSError:
            return False

    def get(self, port, path):
        with urllib.request.urlopen(f"http://{self.address}:{port}{path}", timeout=5) as reply:
            return reply.read().decode()

    def connections(self):
        """The address and port of each that it has opened."""

        def sockets(state):
            lines = run(*self.enter, "ss", "-Htn", "state", state).splitlines()
            return [[end.rsplit(":", 1) for end in line.split()[2:4]] for line in lines]

        served = {own[1] for own, _ in sockets("listening")}
        return {
            (peer[0], int(peer[1])) for own, peer in sockets("established") if own[1] not in served
        }


class Node:
    """Starts every pod at once, as a cluster does, but restarts nothing."""

    def __init__(self, release, secrets, folder):
        add_bridge("pods", "10.66.0.1")
        self.pods = []
        for workload in release.workloads:
            for ordinal in range(workload["spec"].get("replicas", 0)):
                self.pods.append(Pod(workload, ordinal, 2 + len(self.pods)))
        self._folder = folder
        self._processes = {}
        (folder / "hosts").write_text("".join(self._host_lines(release)))
        for pod in self.pods:
            self._start(pod, release, secrets)

    def await_probes(self):
        for pod in self.pods:
            for container in containers_of(pod.workload):
                for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
                    if kind in container:
                        self._await(pod, container[kind])

    def logs(self):
        return "".join(
            f"\n--- {log.relative_to(self._folder)}\n{log.read_text()[-2000:]}"
            for log in self._processes
        )

    def _await(self, pod, probe):
        def passed():
            for log, process in self._processes.items():
                assert process.poll() is None, f"{log.stem} ended:{self.logs()}"
            return pod.passes(probe)

        wait_for(passed, lambda: f"{pod.name} fails {probe}:{self.logs()}")

    def _host_lines(self, release):
        for service in release.all("Service"):
            name = service["metadata"]["name"]
            for pod in self.pods:
                if selects(service["spec"]["selector"], pod.workload):
                    yield f"{pod.address} {name}\n"
                    if pod.workload["spec"].get("serviceName") == name:
                        yield f"{pod.address} {pod.name}.{name}\n"

    def _start(self, pod, release, secrets):
        folder = self._folder / pod.name
        folder.mkdir()
        fields = {"metadata.name": pod.name, "status.podIP": pod.address}
        runtime = Runtime(release, pod.workload, secrets, folder, fields)
        for container in containers_of(pod.workload):
            mounts = [(self._folder / "hosts", "/etc/hosts")]
            if container["name"] == "worker":
                mounts.append(_SNAPSHOTS)
            log = folder / f"{container['name']}.log"
            with log.open("w") as output:
                self._processes[log] = subprocess.Popen(
                    pod.enter + runtime.command(container, mounts), stdout=output, stderr=output
                )
