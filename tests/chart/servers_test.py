"""The bundled servers as the chart renders them, on disks that fill, hang and lose power."""

import contextlib
import json
import os
import socket
import unittest
from collections import defaultdict

import harness
from container import NamedKeys
from harness import IS_ROOT, attempt, new_folder, run, wait_for
from node import Node
from release import containers_of, render

MIB = 1 << 20


def ask_nats(pod, subject, body):
    """JetStream's reply, which is empty if there is none within a second."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    login = json.dumps({"user": "bulkhead", "pass": "nats-password", "verbose": False})
    head = f"CONNECT {login}\r\nSUB reply 1\r\nPUB {subject} reply {len(body)}\r\n"
    with socket.create_connection((pod.address, 4222), 10) as connection:
        connection.sendall(head.encode() + body + b"\r\n")
        connection.settimeout(1)
        lines = connection.makefile("rb")
        with contextlib.suppress(TimeoutError):
            for line in lines:
                if line.startswith(b"MSG"):
                    return json.loads(next(lines))
    return {}


class Servers(unittest.TestCase):
    def volume(self, folder, pod, *mount):
        path = folder / pod / "data"
        path.mkdir(parents=True, exist_ok=True)
        run("mount", *mount, path)
        return path

    def start(self, release, component, folder):
        node = Node(release, defaultdict(NamedKeys), folder, [release.workload(component)])
        self.addCleanup(node.close)
        node.await_probes()
        return node


class Nats(Servers):
    def start_with_stream(self, replicas):
        release = render("default", f"nats.replicas={replicas}", "nats.bundled.storage.size=64Mi")
        folder = new_folder()
        self.volumes = [
            self.volume(folder, f"bulkhead-nats-{i}", "-t", "tmpfs", "-o", "size=64M", "tmpfs")
            for i in range(replicas)
        ]
        container = containers_of(release.workload("nats"))[-1]
        self.liveness = container["livenessProbe"]
        self.node = self.start(release, "nats", folder)
        self.stream = {"name": "kept", "max_bytes": 40 * MIB, "num_replicas": replicas}
        self.until(lambda: "state" in self.ask("$JS.API.STREAM.CREATE.kept", self.stream))

    def ask(self, subject, body=b""):
        return ask_nats(self.node.pods[0], subject, body)

    def until(self, condition):
        wait_for(condition, self.node.logs, seconds=60)

    def restart(self, pod):
        self.node.kill(pod)
        self.node.start(pod)
        self.node.await_probes()

    def test_syncs_and_starts_again_on_a_half_full_disk_and_fails_its_probe_if_a_stream_hangs(self):
        self.start_with_stream(replicas=1)
        (pod,) = self.node.pods
        self.until(lambda: self.ask("kept", bytes(MIB // 2)).get("seq", 0) >= 64)
        self.restart(pod)
        self.assertGreaterEqual(json.loads(pod.get(8222, "/jsz"))["messages"], 64)
        self.assertTrue(json.loads(pod.get(8222, "/jsz"))["config"]["sync_always"])

        # Opening a pipe that nobody reads never ends, like a write to a disk that has hung.
        (stream,) = self.volumes[0].glob("jetstream/*/streams/kept")
        os.mkfifo(stream / "meta.sum.tmp")
        self.ask("$JS.API.STREAM.UPDATE.kept", self.stream | {"description": "changed"})
        self.until(lambda: not pod.passes(self.liveness))

    def test_only_the_server_whose_disk_filled_fails_its_probe_and_a_restart_heals_it(self):
        self.fill_and_heal(replicas=3)

    def test_so_does_a_single_server_which_stops_only_the_stream(self):
        self.fill_and_heal(replicas=1)

    def fill_and_heal(self, replicas):
        self.start_with_stream(replicas)
        *others, full = self.node.pods
        filler = self.volumes[-1] / "filler"
        attempt("cp", "/dev/zero", filler)

        def stopped():
            self.ask("kept", bytes(MIB // 16))
            return not full.passes(self.liveness)

        self.until(stopped)
        self.assertTrue(all(pod.passes(self.liveness) for pod in others))
        filler.unlink()
        self.assertFalse(full.passes(self.liveness))
        self.restart(full)
        self.until(lambda: "seq" in ask_nats(full, "kept", b"again"))


class S3(Servers):
    def request(self, pod, path, *options):
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "s3-access-key:s3-secret-key"]
        signed += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        url = f"http://{pod.address}:8333/{path}"
        return run("curl", "--silent", "--fail-with-body", "--retry", "5", *signed, *options, url)

    @unittest.skipUnless(IS_ROOT and os.path.exists("/dev/loop-control"), "needs a loop device")
    def test_objects_outlast_a_power_cut(self):
        folder = new_folder()
        run("mkfs.ext4", "-q", "-T", "largefile4", "-J", "size=8", folder / "disk", "16G")
        # No timer writes anything back meanwhile.
        options = ["-o", "loop,commit=600,noinit_itable"]
        volume = self.volume(folder, "bulkhead-s3-0", *options, folder / "disk")
        (volume / "earlier").write_text("from before the store had a folder")
        node = self.start(render("default"), "s3", folder)
        (pod,) = node.pods
        objects = {f"bucket/{i}": os.urandom(50_000).hex() for i in range(5)}
        self.request(pod, "bucket", "-XPUT")
        for path, text in objects.items():
            self.request(pod, path, "-XPUT", "-HContent-Type: text/plain", "--data-raw", text)

        node.kill(pod)
        run("cp", "--sparse=always", folder / "disk", folder / "what-reached-it")
        self.volume(folder, "bulkhead-s3-0", *options, folder / "what-reached-it")
        node.start(pod)
        node.await_probes()
        for path, text in objects.items():
            self.assertTrue(self.request(pod, path) == text, path)
        self.assertTrue((volume / "store/earlier").exists())


if __name__ == "__main__":
    harness.main("helm", "weed", "busybox")
