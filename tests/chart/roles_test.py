"""Runs what the chart renders: the roles, and the bundled servers."""

import json
import os
import unittest
from collections import defaultdict

import harness
from container import NamedKeys, Runtime
from harness import BINARY, IS_ROOT, attempt, new_folder, run, wait_for
from node import Node, without_user_namespaces
from release import containers_of, render

UNPRIVILEGED = "worker.privilege=unprivileged"


def new_secrets():
    """Any key of any Secret has its own name for a value, but for what keygen makes."""
    folder = new_folder()
    run(BINARY, "keygen", env=os.environ | {"BULKHEAD_STORAGE__DATA_DIR": str(folder)})
    keys = {file.name: file.read_text() for file in (folder / "keys").iterdir()}
    storage = {"storage.key": keys.pop("storage.key")}
    return defaultdict(NamedKeys, {"bulkhead-keys": keys, "bulkhead-storage-key": storage})


class Roles(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        """The default worker, on the strictest kind of node. That takes root to simulate."""
        cls.release = render("emulated") if IS_ROOT else render("emulated", UNPRIVILEGED)
        cls.folder = new_folder()
        strict = without_user_namespaces() if IS_ROOT else []
        cls.node = Node(cls.release, new_secrets(), cls.folder, around_worker=strict)
        cls.node.await_probes()

    def bulkhead(self, *arguments, **options):
        (api,) = (pod for pod in self.node.pods if pod.workload is self.release.workload("api"))
        access = {"BULKHEAD_URL": f"http://{api.address}:7420", "BULKHEAD_API_KEY": "admin-key"}
        done = attempt(BINARY, *arguments, env=os.environ | access, timeout=120, **options)
        self.assertEqual(done.returncode, 0, done.stderr + self.node.logs())
        return done.stdout

    def await_failure(self, pod, probe):
        wait_for(lambda: not pod.passes(probe), self.node.logs)

    def test_job_runs(self):
        self.assertEqual(self.bulkhead("run", "-c", "print(6 * 7)"), "42\n")

    def test_output_too_large_for_nats_is_kept_in_s3(self):
        code = "import os; print(os.urandom(750_000).hex())"
        job = json.loads(self.bulkhead("run", "--json", "-c", code))
        self.assertEqual(len(job["result"]["stdout"]), 1_500_001)
        volumes = self.folder.glob("bulkhead-s3-0/data/store/*.dat")
        self.assertGreater(sum(file.stat().st_size for file in volumes), 750_000)

    def test_sidecar_answers_a_guest_with_the_keys_that_it_mounts(self):
        self.bulkhead("secret", "set", "example", "--host", "api.example.com", input="token")
        fetch = (
            "curl --silent --output /dev/null --write-out %{http_code} https://other.example.com"
        )
        status = self.bulkhead("run", "--secret", "example", "--lang", "bash", "-c", fetch)
        self.assertEqual(status, "403")

    def test_network_policies_admit_every_connection_that_is_made(self):
        sandbox = self.bulkhead("sandbox", "create").strip()
        self.assertEqual(self.bulkhead("sandbox", "exec", sandbox, "--", "echo", "hi"), "hi\n")
        pods = {pod.address: pod for pod in self.node.pods}
        ports = set()
        for client in self.node.pods:
            for address, port in client.connections():
                if server := pods.get(address):
                    ports.add(port)
                    admitted = self.release.admits(client.workload, server.workload, port)
                    self.assertTrue(admitted, f"{client.name} to {server.name}:{port}")
        self.assertEqual(ports, {4222, 6222, 6379, 7421, 8333})

    def test_promtool_accepts_the_metrics_of_every_role(self):
        checked = set()
        for pod in self.node.pods:
            for container in containers_of(pod.workload):
                for port in container.get("ports", []):
                    if port["name"].endswith("monitor"):
                        text = pod.get(port["containerPort"], "/metrics")
                        self.assertIn("bulkhead_start_time_seconds", text)
                        run("promtool", "check", "metrics", input=text)
                        checked.add(container["name"])
        self.assertEqual(checked, {"api", "dispatcher", "gateway", "worker"})

    def test_without_nats_every_role_is_unready_but_alive(self):
        servers = [pod for pod in self.node.pods if pod.workload is self.release.workload("nats")]
        for pod in servers:
            self.node.kill(pod)
        for pod in self.node.pods:
            for container in containers_of(pod.workload):
                if container["command"] == ["bulkhead"]:
                    self.await_failure(pod, container["readinessProbe"])
                    self.assertTrue(pod.passes(container["livenessProbe"]), container["name"])
        for pod in servers:
            self.node.start(pod)
        self.node.await_probes()


class WorkerContainer(unittest.TestCase):
    def output(self, release, command, node=(), **changes):
        workload = release.workload("worker")
        _, worker = containers_of(workload)
        context = worker["securityContext"] | changes
        worker = worker | {"command": command, "args": [], "securityContext": context}
        runtime = Runtime(release, workload, new_secrets(), new_folder(), {"status.podIP": "::1"})
        done = attempt(*node, *runtime.command(worker))
        return " ".join((done.stdout + done.stderr).split())

    def doctor(self, release, **options):
        command = ["bulkhead", "doctor", "--config", "/etc/bulkhead/config/bulkhead.toml"]
        return self.output(release, command, **options)

    def test_unprivileged_one_can_make_a_jail_only_with_all_of_proc(self):
        release = render("emulated", UNPRIVILEGED)
        self.assertIn("ok jail", self.doctor(release))
        self.assertIn("cannot make a jail", self.doctor(release, procMount="Default"))

    @unittest.skipUnless(IS_ROOT, "needs root")
    def test_default_one_gives_each_vm_a_user_id_where_an_unprivileged_one_cannot_start(self):
        strict = without_user_namespaces()
        self.assertIn("a user id of its own", self.doctor(render("emulated"), node=strict))
        self.assertIn("ENOSPC", self.doctor(render("emulated", UNPRIVILEGED), node=strict))

    @unittest.skipUnless(IS_ROOT, "needs root")
    def test_default_one_can_make_the_namespaces_in_which_the_data_template_is_installed(self):
        command = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "echo", "in"]
        for node in ([], without_user_namespaces()):
            self.assertEqual(self.output(render("emulated"), command, node), "in")

    def test_without_kvm_it_takes_gvisor(self):
        for release in (render("emulated", UNPRIVILEGED), *[render("emulated")] * IS_ROOT):
            self.assertIn("ok accelerator gVisor", self.doctor(release))

    def test_nested_tables_of_the_config_are_understood(self):
        self.assertIn("within 6144 MiB", self.doctor(render("external", "kvm.enabled=false")))


if __name__ == "__main__":
    harness.main("helm", "promtool", "weed", "busybox")
