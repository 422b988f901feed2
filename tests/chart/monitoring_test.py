"""The alert rules, the dashboard and the autoscaler's query."""

import json
import re
import tempfile
import unittest

import harness
from harness import HERE, ROOT, run
from release import NAMESPACE, containers_of, render


def queries():
    release = render("external")
    (group,) = release.get("PrometheusRule", "bulkhead-rules")["spec"]["groups"]
    (dashboard,) = release.get("ConfigMap", "bulkhead-dashboard")["data"].values()
    (trigger,) = release.get("ScaledObject", "bulkhead-worker")["spec"]["triggers"]
    targets = [target for panel in json.loads(dashboard)["panels"] for target in panel["targets"]]
    expressions = [each["expr"] for each in group["rules"] + targets]
    return [trigger["metadata"]["query"]] + [
        e.replace("$__rate_interval", "1m") for e in expressions
    ]


def metrics_in_the_source():
    names = set()
    for folder in ("api", "base", "dispatcher", "gateway", "snapshots", "store", "worker"):
        for file in (ROOT / folder).rglob("*.[ch]*"):
            pattern = r'(Counter|Gauge|Histogram)[ \w]*[({]\s*"(bulkhead_\w+)"'
            for kind, name in re.findall(pattern, file.read_text()):
                names.add(f"{name}_bucket" if kind == "Histogram" else name)
    return names


class Monitoring(unittest.TestCase):
    def check_rules(self, rules):
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(rules, file)
            file.flush()
            self.assertIn("SUCCESS", run("promtool", "check", "rules", "--lint-fatal", file.name))

    def test_promtool_accepts_the_rules(self):
        self.check_rules(render("external").get("PrometheusRule", "bulkhead-rules")["spec"])

    def test_promtool_accepts_every_query(self):
        rules = [{"record": f"query{i}", "expr": query} for i, query in enumerate(queries())]
        self.check_rules({"groups": [{"name": "queries", "rules": rules}]})

    def test_alerts_fire_when_they_should_and_not_otherwise(self):
        self.assertIn("SUCCESS", run("promtool", "test", "rules", HERE / "alerts.yaml"))

    def test_every_metric_that_is_named_exists(self):
        named = set(re.findall(r"bulkhead_\w+", " ".join(queries())))
        self.assertIn("bulkhead_workers_wanted", named)
        self.assertEqual(named - metrics_in_the_source(), set())

    def test_every_query_is_about_this_release_alone(self):
        # The operator names a job after the Service that it scrapes.
        job = render("external").get("Service", "bulkhead-monitor")["metadata"]["name"]
        scopes = re.findall(r"\b(?:bulkhead_\w+|up)\b(\{[^,]*,[^,}]*)?", " ".join(queries()))
        self.assertEqual(set(scopes), {f'{{namespace="{NAMESPACE}",job="{job}"'})

    def test_every_role_is_scraped(self):
        release = render("external")
        ports = release.get("Service", "bulkhead-monitor")["spec"]["ports"]
        targets = {port["name"]: port["targetPort"] for port in ports}
        endpoints = release.get("ServiceMonitor", "bulkhead-monitor")["spec"]["endpoints"]
        scraped = {
            container["name"]
            for workload in release.workloads
            for container in containers_of(workload)
            for port in container["ports"]
            if port["name"] in (targets[endpoint["port"]] for endpoint in endpoints)
        }
        self.assertEqual(scraped, {"api", "dispatcher", "gateway", "worker"})


if __name__ == "__main__":
    harness.main("helm", "promtool")
