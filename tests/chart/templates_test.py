"""What the chart renders, and what it refuses to."""

import re
import unittest

import harness
from harness import ROOT, attempt, run
from release import CHART, VARIANTS, containers_of, render, values_of

# Each with the words by which the refusal names it.
BAD_VALUES = {
    "worker.replica=3": "replica",
    "api.replicas=0": "/api/replicas",
    "nats.replicas=2": "/nats/replicas",
    "worker.privilege=root": "/worker/privilege",
    "worker.pauseSeconds=0": "/worker/pauseSeconds",
    "worker.resources.limits.memory=8G": "/worker/resources/limits/memory",
    "worker.seccompProfile.type=RuntimeDefault": "/worker/seccompProfile/type",
    "autoscaling.enabled=true": "/autoscaling/prometheusUrl",
    "s3.external.secret=s3": "/s3/external/endpoint",
    "nats.external.files={ca.crt}": "/nats/external/files",
    "config.pol.min_ready=1": "'pol'",
    "config.nats.url=nats://user:password@nats.example.com": "'nats'",
    "config.api.admin_key=key": "'admin_key'",
    "config.s3.secret_key=key": "'secret_key'",
}


class Templates(unittest.TestCase):
    def refusal(self, *options):
        done = attempt("helm", "template", CHART, *options)
        self.assertNotEqual(done.returncode, 0)
        return done.stderr

    def test_every_variant_passes_lint(self):
        for variant in VARIANTS:
            self.assertIn(
                "0 chart(s) failed", run("helm", "lint", "--strict", CHART, *values_of(variant))
            )

    def test_schema_refuses_bad_values(self):
        for setting, name in BAD_VALUES.items():
            with self.subTest(setting):
                self.assertRegex(self.refusal("--set", setting), f"(?s)schema.*{name}")

    def test_contradictions_are_refused(self):
        self.assertIn("worker.privilege=capabilities", self.refusal("--kube-version=1.32.0"))
        too_many = [*values_of("external"), "--set=autoscaling.minWorkers=21"]
        self.assertIn("above autoscaling.maxWorkers", self.refusal(*too_many))

    def test_every_table_of_the_config_can_be_set_or_is_the_charts(self):
        proto = (ROOT / "schemas/config.proto").read_text()
        tables = set(re.findall(r"^  (?:optional \w+|map<.*>) (\w+) =", proto, re.MULTILINE))
        tables -= {"monitor", "nats", "redis", "storage"}
        release = render("default", *(f"config.{table}.prefix=x" for table in sorted(tables)))
        self.assertEqual(release.text.count('"prefix" = "x"'), len(tables))

    def test_only_the_gateway_has_the_private_keys(self):
        for variant in VARIANTS:
            release = render(variant)
            readers = {
                (container["name"], key)
                for workload in release.workloads
                for container in containers_of(workload)
                for secret, key in release.secrets_of(workload, container)
                if secret.endswith("-keys")
            }
            self.assertEqual(readers, {("gateway", None), ("api", "sealing.pub")})

    def test_only_the_job_that_makes_secrets_has_a_token_and_it_can_read_none(self):
        release = render("default")
        for workload in release.workloads:
            has_token = workload["spec"]["template"]["spec"]["automountServiceAccountToken"]
            self.assertEqual(has_token, workload["kind"] == "Job")
        (role,) = release.all("Role")
        self.assertEqual([rule["verbs"] for rule in role["rules"]], [["create"]])

    def test_rendering_again_changes_nothing(self):
        self.assertEqual(render("default").text, render("default", "api.replicas=2").text)

    def test_gateway_and_grace_period_outlast_a_drain(self):
        release = render("default", "worker.drainSeconds=3600")
        pod = release.workload("worker")["spec"]["template"]["spec"]
        self.assertEqual(pod["terminationGracePeriodSeconds"], 3600 + 240)
        self.assertIn('"drain_timeout_ms" = 3600000', release.text)
        self.assertEqual(
            [(c["name"], c["restartPolicy"]) for c in pod["initContainers"]],
            [("gateway", "Always")],
        )

    def test_worker_asks_for_kvm_unless_it_has_every_device_or_needs_none(self):
        def devices(variant):
            _, worker = containers_of(render(variant).workload("worker"))
            plugins = len(render(variant).all("DaemonSet"))
            return set(worker["resources"]["limits"]) - {"memory"}, plugins

        self.assertEqual(devices("default"), ({"devices.bulkhead.internal/kvm"}, 1))
        self.assertEqual(devices("external"), ({"example.com/kvm"}, 0))
        self.assertEqual(devices("closed"), (set(), 0))
        self.assertEqual(devices("emulated"), (set(), 0))

    def test_only_apis_reach_a_worker_and_only_roles_reach_a_server(self):
        release = render("default")
        roles = {"api", "dispatcher", "worker"}
        components = roles | {"kvm", "nats", "redis", "s3", "secrets"}

        def clients(server, port):
            workload = release.workload
            return {c for c in components if release.admits(workload(c), workload(server), port)}

        self.assertEqual(clients("worker", 7421), {"api"})
        self.assertEqual(clients("nats", 4222), roles)
        self.assertEqual(clients("nats", 6222), {"nats"})
        self.assertEqual(clients("nats", 8222), set())
        self.assertEqual(clients("redis", 6379), roles)
        self.assertEqual(clients("s3", 8333), roles)

    def test_empty_list_of_peers_admits_nobody(self):
        release = render("closed")
        unrestricted = release.workload("secrets")
        self.assertFalse(release.admits(unrestricted, release.workload("api"), 7420))
        self.assertFalse(release.admits(unrestricted, release.workload("api"), 9090))
        self.assertFalse(release.admits(release.workload("worker"), unrestricted, 443))


if __name__ == "__main__":
    harness.main("helm")
