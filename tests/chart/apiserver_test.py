"""The chart against a real kube-apiserver. There is no kubelet, so no pod is run by it."""

import json
import unittest

import harness
from apiserver import CERTIFICATE, kubectl, start_apiserver
from container import Runtime
from harness import HERE, attempt, new_folder, run
from release import CHART, NAMESPACE, VARIANTS, containers_of, render


def setUpModule():
    start_apiserver(
        "127.0.0.1", "--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount"
    )
    kubectl("create", "--filename", HERE / "crds.yaml")
    kubectl("wait", "--for=condition=Established", "--filename", HERE / "crds.yaml")


def pod_of(workload):
    """As its controller would make it. Some checks apply only to pods."""
    spec = dict(workload["spec"]["template"]["spec"])
    claims = [
        claim["metadata"]["name"] for claim in workload["spec"].get("volumeClaimTemplates", [])
    ]
    spec["volumes"] = spec.get("volumes", []) + [
        {"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims
    ]
    metadata = {"name": workload["metadata"]["name"]}
    return json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def dry_run(text, namespace=NAMESPACE):
    options = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=name"]
    return attempt("kubectl", "create", "--namespace", namespace, *options, "-f-", input=text)


class Apiserver(unittest.TestCase):
    def test_accepts_every_variant_and_its_pods(self):
        for variant in VARIANTS:
            with self.subTest(variant):
                release = render(variant)
                done = dry_run("\n---\n".join([release.text, *map(pod_of, release.workloads)]))
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                self.assertEqual(len(done.stdout.split()), len(release.objects + release.workloads))

    def test_would_refuse_a_misspelt_field(self):
        text = render("external").text.replace("minReplicaCount", "minReplicas")
        done = dry_run(text.replace("enableServiceLinks", "serviceLinks"))
        self.assertIn('unknown field "spec.minReplicas"', done.stderr)
        self.assertIn('unknown field "spec.template.spec.serviceLinks"', done.stderr)

    def test_all_pods_but_workers_and_their_plugin_meet_the_restricted_standard(self):
        kubectl("create", "namespace", "strict")
        kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
        workloads = render("default").workloads
        admitted = dry_run("".join(map(pod_of, workloads)), "strict").stdout.split()
        refused = {f"pod/{each['metadata']['name']}" for each in workloads} - set(admitted)
        self.assertEqual(refused, {"pod/bulkhead-worker", "pod/bulkhead-kvm"})

    def test_helm_installs_a_release_with_the_longest_name(self):
        install = ["helm", "install", "x" * 53, CHART, "--namespace=long", "--create-namespace"]
        self.assertIn("bulkhead run", run(*install, "--no-hooks"))

    def test_job_makes_the_secrets_that_pods_need_and_then_keeps_them(self):
        release = render("default")
        rights = [
            each for kind in ("ServiceAccount", "Role", "RoleBinding") for each in release.all(kind)
        ]
        rights = "".join(map(json.dumps, rights))
        kubectl("create", "-f-", input=rights)
        self.addCleanup(kubectl, "delete", "-f-", input=rights)

        made = self.run_job(release, "Created")
        self.assertEqual(
            set(made["bulkhead-keys"]), {"ca.crt", "ca.key", "sealing.key", "sealing.pub"}
        )
        for workload in release.workloads:
            for container in containers_of(workload):
                for secret, key in release.secrets_of(workload, container):
                    self.assertIn(key, [None, *made[secret]])
        self.assertEqual(self.run_job(release, "Kept"), made)

    def run_job(self, release, verb):
        """Returns the Secrets that there are afterwards."""
        job = release.workload("secrets")
        folder = new_folder()
        account = folder / "account"
        account.mkdir()
        name = job["spec"]["template"]["spec"]["serviceAccountName"]
        (account / "token").write_text(kubectl("create", "token", name))
        (account / "namespace").write_text(NAMESPACE)
        (account / "ca.crt").write_text(CERTIFICATE.read_text())
        command = Runtime(release, job, {}, folder).command(
            *containers_of(job),
            mounts=[(account, "/var/run/secrets/kubernetes.io/serviceaccount")],
            variables={"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "6443"},
        )
        self.assertEqual(run(*command).count(verb), 3)
        secrets = json.loads(kubectl("get", "secrets", "--output=json"))["items"]
        return {secret["metadata"]["name"]: secret["data"] for secret in secrets}


if __name__ == "__main__":
    harness.main("etcd", "helm", "kube-apiserver", "kubectl")
