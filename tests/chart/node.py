"""Stands in for a cluster: each pod is a network namespace on a bridge, and a Service a name."""

import os
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

from container import Runtime
from harness import CACHE, attempt, run, wait_for
from namespaces import NetworkNamespace, add_bridge, ip
from release import containers_of, runs_to_completion, selects

# Making the base template's snapshot would take longer than all the rest.
_SNAPSHOTS = (CACHE / "snapshots", "/var/lib/bulkhead/cache/snapshots")


def without_user_namespaces():
    """What goes before a command to run it as root on a node that, like Bottlerocket, allows none.

    The limit belongs to a user namespace, so the node is one in which every id stands for itself.
    """
    holder = subprocess.Popen(
        ["unshare", "--user", "sh", "-c", "echo; exec sleep infinity"], stdout=subprocess.PIPE
    )
    holder.stdout.readline()
    for ids in ("uid_map", "gid_map"):
        Path(f"/proc/{holder.pid}/{ids}").write_text("0 0 4294967295")
    enter = ["nsenter", f"--user=/proc/{holder.pid}/ns/user"]
    run(*enter, "tee", "/proc/sys/user/max_user_namespaces", input="0")
    return enter


class Pod(NetworkNamespace):
    def __init__(self, workload, ordinal, number):
        super().__init__()
        self.workload = workload
        self.name = f"{workload['metadata']['name']}-{ordinal}"
        self.address = f"10.66.0.{number}"
        self.cable = f"pod{number}"
        self.plug_into("pods", self.cable, self.address)

    def passes(self, probe):
        if "exec" in probe:  # Only the servers have these, and their images are Alpine.
            limited = ["timeout", probe["timeoutSeconds"], "busybox", *probe["exec"]["command"]]
            return attempt(*self.enter, *limited).returncode == 0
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
    """Starts every pod at once, as a cluster does, but restarts nothing by itself.

    A pod's volumes are in `folder`/POD. `around_worker` goes before a worker's command.
    """

    def __init__(self, release, secrets, folder, workloads=None, around_worker=()):
        add_bridge("pods", "10.66.0.1")
        self.pods = []
        for workload in workloads or release.workloads:
            for ordinal in range(workload["spec"].get("replicas", 0)):
                self.pods.append(Pod(workload, ordinal, 2 + len(self.pods)))
        self._release = release
        self._secrets = secrets
        self._folder = folder
        self._around_worker = list(around_worker)
        self._processes = {}
        (folder / "hosts").write_text("".join(self._host_lines(release)))
        for pod in self.pods:
            self.start(pod)

    def close(self):
        for pod in self.pods:
            self.kill(pod)
            ip(f"link delete {pod.cable}")
        ip("link delete pods")

    def start(self, pod):
        folder = self._folder / pod.name
        folder.mkdir(exist_ok=True)
        fields = {"metadata.name": pod.name, "status.podIP": pod.address}
        runtime = Runtime(self._release, pod.workload, self._secrets, folder, fields)
        for container in containers_of(pod.workload):
            enter, mounts = pod.enter, [(self._folder / "hosts", "/etc/hosts")]
            if container["name"] == "worker":
                enter, mounts = enter + self._around_worker, [*mounts, _SNAPSHOTS]
            command = enter + runtime.command(container, mounts)
            if runs_to_completion(pod.workload, container):
                run(*command)
                continue
            log = folder / f"{container['name']}.log"
            with log.open("a") as output:
                self._processes[log] = subprocess.Popen(
                    command, stdout=output, stderr=output, start_new_session=True
                )

    def kill(self, pod):
        for log in [log for log in self._processes if log.parent.name == pod.name]:
            process = self._processes.pop(log)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        wait_for(lambda: not run(*pod.enter, "ss", "-Htl"), lambda: f"{pod.name} still listens")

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
