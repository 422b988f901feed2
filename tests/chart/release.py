"""The chart, rendered."""

import functools

import yaml
from harness import HERE, ROOT, run

CHART = ROOT / "helm"
NAMESPACE = "agents"
VARIANTS = ["default", *sorted(file.stem for file in (HERE / "values").iterdir())]


def values_of(variant):
    return [] if variant == "default" else ["--values", HERE / f"values/{variant}.yaml"]


@functools.cache
def render(variant, *settings):
    options = [*values_of(variant), *(f"--set={setting}" for setting in settings)]
    return Release(run("helm", "template", "bulkhead", CHART, "--namespace", NAMESPACE, *options))


def containers_of(workload):
    spec = workload["spec"]["template"]["spec"]
    return spec.get("initContainers", []) + spec["containers"]


def runs_to_completion(workload, container):
    first = workload["spec"]["template"]["spec"].get("initContainers", [])
    return container in first and "restartPolicy" not in container


def volumes_of(workload):
    return {each["name"]: each for each in workload["spec"]["template"]["spec"].get("volumes", [])}


def labels_of(workload):
    return workload["spec"]["template"]["metadata"]["labels"]


def selects(selector, workload):
    return selector.items() <= labels_of(workload).items()


class Release:
    def __init__(self, text):
        self.text = text
        self.objects = [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]
        self.workloads = [each for each in self.objects if "template" in each.get("spec", {})]

    def all(self, kind):
        return [each for each in self.objects if each["kind"] == kind]

    def get(self, kind, name):
        (found,) = (each for each in self.all(kind) if each["metadata"]["name"] == name)
        return found

    def workload(self, component):
        selector = {"app.kubernetes.io/component": component}
        (found,) = (each for each in self.workloads if selects(selector, each))
        return found

    def secrets_of(self, workload, container):
        """What a container can read, as (Secret, key). The key is None where it has them all."""
        for variable in container.get("env", []):
            if source := variable.get("valueFrom", {}).get("secretKeyRef"):
                yield source["name"], source["key"]
        for mount in container.get("volumeMounts", []):
            if source := volumes_of(workload).get(mount["name"], {}).get("secret"):
                for item in source.get("items", [{"key": None}]):
                    yield source["secretName"], item["key"]

    def admits(self, client, server, port):
        """Whether the network policies let one workload's pods connect to another's."""
        return self._rules_admit(client, "egress", "to", server, port) and self._rules_admit(
            server, "ingress", "from", client, port
        )

    def _rules_admit(self, workload, direction, peers, other, port):
        def is_other(peer):
            return "namespaceSelector" in peer or (
                "podSelector" in peer and selects(peer["podSelector"].get("matchLabels", {}), other)
            )

        specs = [policy["spec"] for policy in self.all("NetworkPolicy")]
        specs = [spec for spec in specs if selects(spec["podSelector"]["matchLabels"], workload)]
        return not specs or any(
            (not rule.get(peers) or any(map(is_other, rule[peers])))
            and (not rule.get("ports") or port in (each["port"] for each in rule["ports"]))
            for spec in specs
            for rule in spec.get(direction) or []
        )
