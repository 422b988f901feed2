"""What the chart renders, and what it refuses to."""

import re
import unittest

import harness
import tomllib
from harness import ROOT, attempt, run
from release import CHART, VARIANTS, containers_of, render, values_of, volumes_of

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
    "s3.external.endpoint=https://s3.example.com": "/s3/external/endpoint",
    "nats.external.files={ca.crt}": "/nats/external/files",
    "config.pol.min_ready=1": "'pol'",
    "config.nats.url=nats://user:password@nats.example.com": "'url'",
    "config.api.admin_key=key": "'admin_key'",
    "config.s3.secret_key=key": "'secret_key'",
    "config.gateway.proxy=http://user:password@proxy.example.com": "/config/gateway/proxy",
    "config.tracing.headers={Authorization: key}": "'headers'",
}


def config_of(release):
    return tomllib.loads(release.get("ConfigMap", "bulkhead-config")["data"]["bulkhead.toml"])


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
        too_old = ["--kube-version=1.32.0", "--set=worker.privilege=unprivileged"]
        self.assertIn("worker.privilege=capabilities", self.refusal(*too_old))
        too_many = [*values_of("external"), "--set=autoscaling.minWorkers=21"]
        self.assertIn("above autoscaling.maxWorkers", self.refusal(*too_many))

    def test_every_table_of_the_config_can_be_set_or_is_the_charts(self):
        proto = (ROOT / "schemas/config.proto").read_text()
        tables = set(re.findall(r"^  (?:optional \w+|map<.*>) (\w+) =", proto, re.MULTILINE))
        tables -= {"monitor", "nats", "redis", "storage", "tracing"}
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

    def test_every_role_but_the_gateway_has_the_storage_keys(self):
        release = render("default", "existingSecrets.tenantKeys=theirs")
        for wanted in ("bulkhead-storage-key", "theirs"):
            readers = {
                container["name"]
                for workload in release.workloads
                for container in containers_of(workload)
                if (wanted, None) in release.secrets_of(workload, container)
            }
            self.assertEqual(readers, {"api", "dispatcher", "worker"})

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

    def test_nothing_but_the_plugin_sees_the_nodes_devices_and_it_only_offers_kvm(self):
        for settings in ([], ["worker.privilege=unprivileged"]):
            seeing = [
                (container["name"], container.get("command"))
                for workload in render("default", *settings).workloads
                for container in containers_of(workload)
                for mount in container.get("volumeMounts", [])
                if volumes_of(workload).get(mount["name"], {}).get("hostPath", {}).get("path")
                == "/dev"
            ]
            self.assertEqual(seeing, [("plugin", None)])

    def test_worker_that_waits_for_nats_is_neither_restarted_nor_evicted(self):
        release = render("default")
        for container in containers_of(release.workload("worker")):
            self.assertEqual(container["livenessProbe"]["httpGet"]["path"], "/healthz")
            self.assertNotIn("startupProbe", container)
        budget = release.get("PodDisruptionBudget", "bulkhead-worker")
        self.assertEqual(budget["spec"]["unhealthyPodEvictionPolicy"], "IfHealthyBudget")

    def test_certificates_are_mounted_so_that_renewals_arrive(self):
        release = render("external")
        (api,) = containers_of(release.workload("api"))
        mounts = {mount["mountPath"]: mount for mount in api["volumeMounts"]}
        folder, _ = config_of(release)["api"]["tls_certificate"].rsplit("/", 1)
        volume = volumes_of(release.workload("api"))[mounts[folder]["name"]]
        self.assertEqual(volume["secret"]["secretName"], "own-tls")
        self.assertNotIn("subPath:", release.text)

    def test_roles_and_nats_agree_on_a_limit_below_the_volumes_size(self):
        for size, mib in {"500Mi": 400, "20Gi": 16384, "5Ti": 4194304}.items():
            release = render("default", f"nats.bundled.storage.size={size}")
            self.assertEqual(config_of(release)["nats"]["max_storage_mib"], mib)
            self.assertIn(f"max_file_store: {mib}MB", release.text)
        self.assertNotIn("sync_interval", render("default", "nats.bundled.sync=false").text)

    def test_iam_role_takes_the_place_of_keys_and_of_the_bundled_server(self):
        release = render("eks")
        self.assertEqual(config_of(release)["s3"], {"bucket": "bulkhead"})
        self.assertNotIn("BULKHEAD_S3__", release.text)
        self.assertNotIn("bulkhead-s3", release.text)
        account = release.get("ServiceAccount", "bulkhead-roles")
        self.assertIn("eks.amazonaws.com/role-arn", account["metadata"]["annotations"])
        for role in ("api", "dispatcher", "worker"):
            pod = release.workload(role)["spec"]["template"]["spec"]
            self.assertEqual(pod["serviceAccountName"], "bulkhead-roles")
            self.assertIn(
                "169.254.170.23/32", str(release.get("NetworkPolicy", f"bulkhead-{role}"))
            )
        self.assertEqual(release.text.count("serviceAccountName: bulkhead-roles"), 3)
        self.assertNotIn("169.254.170.23", render("external").text)

    def test_metrics_are_not_open_to_every_namespace(self):
        for role in ("api", "dispatcher", "worker"):
            rules = render("default").get("NetworkPolicy", f"bulkhead-{role}")["spec"]["ingress"]
            (scraping,) = (rule for rule in rules if {"port": 9090} in rule["ports"])
            self.assertNotIn({"namespaceSelector": {}}, scraping["from"])

    def test_only_apis_reach_a_worker_and_only_roles_reach_a_server(self):
        release = render("default")
        roles = {"api", "dispatcher", "worker"}
        components = roles | {"kvm", "nats", "redis", "s3", "secrets"}

        def clients(server, port):
            workload = release.workload
            return {c for c in components if release.admits(workload(c), workload(server), port)}

        self.assertEqual(clients("worker", 7421), {"api", "dispatcher"})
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
