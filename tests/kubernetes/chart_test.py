"""The chart on a real kubelet and containerd. It runs in an emulated host.

Usage: chart_test.py CACHE_FOLDER BINARY
"""

import base64
import json
import os
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "chart"))

from apiserver import end_of_log, kubectl
from cluster import PATIENCE, ctr, start_cluster
from harness import attempt, run, wait_for
from release import CHART, NAMESPACE

HERE = Path(__file__).resolve().parent
CACHE, BINARY = map(Path, sys.argv[1:])
WITHIN = f"--timeout={PATIENCE}s"
# It answers from its memory, so it shows that a sandbox has not been rebooted.
SERVER = """import http.server, secrets
class Handler(http.server.BaseHTTPRequestHandler):
    token = secrets.token_hex().encode()
    def do_GET(self):
        self.send_response(200), self.end_headers(), self.wfile.write(self.token)
http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()"""


def say(text):
    print(f"==> {time.monotonic():4.0f} s: {text}", flush=True)


def bulkhead(*arguments):
    return run(BINARY, *arguments, input="", timeout=PATIENCE).strip()


def get(*arguments):
    return json.loads(kubectl("get", *arguments, "--output=json"))


def pods(component=None):
    selector = [f"--selector=app.kubernetes.io/component={component}"] if component else []
    return {pod["metadata"]["name"]: pod for pod in get("pods", *selector)["items"]}


def helm(*options):
    release = ["bulkhead", CHART, "--namespace", NAMESPACE, "--values", HERE / "values.yaml"]
    run("helm", "upgrade", "--install", *release, "--wait", WITHIN, *options)


def connect():
    address = get("service", "bulkhead-api")["spec"]["clusterIP"]
    key = base64.b64decode(get("secret", "bulkhead-credentials")["data"]["admin-key"]).decode()
    os.environ.update(BULKHEAD_URL=f"http://{address}:7420", BULKHEAD_API_KEY=key)


def run_a_job():
    job = json.loads(bulkhead("run", "--json", "--timeout=600", "-c", "print(6 * 7)"))
    assert job["result"]["stdout"] == "42\n", job
    assert job["result"]["vmm"] == "gvisor", job
    say("A job ran")
    return job["id"]


def workers():
    """How many sandboxes each one runs."""
    status = json.loads(bulkhead("status", "--json"))
    return {each["name"]: each["sandboxes"] for each in status["workers"]}


def holder():
    return next((name for name, count in workers().items() if count), None)


def memory_of(sandbox):
    ask = "curl --silent --retry 60 --retry-delay 1 --retry-connrefused 127.0.0.1:8000"
    return bulkhead("sandbox", "exec", sandbox, "--timeout=600", "--", *ask.split())


def await_move(old_pods):
    wait_for(lambda: holder() not in [None, *old_pods], workers, PATIENCE)


def evict(pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod}/eviction"
    kubectl("create", "--raw", path, "-f-", input=json.dumps(eviction))


def expect_no_restarted_worker():
    for name, pod in pods("worker").items():
        for container in pod["status"]["containerStatuses"]:
            assert container["restartCount"] == 0, (
                f"{container['name']} of {name} was restarted: {container['lastState']}\n"
                + kubectl("logs", name, "--container", container["name"], "--previous")
            )


def test():
    say("Installing the chart")
    helm()
    connect()
    job = run_a_job()
    expect_no_restarted_worker()
    sandbox = bulkhead("sandbox", "create", "--idle-timeout=0")
    serve = 'setsid python3 -c "$0" </dev/null >/dev/null 2>&1 &'
    bulkhead("sandbox", "exec", sandbox, "--", "sh", "-c", serve, SERVER)
    memory, first = memory_of(sandbox), holder()
    assert len(memory) == 64, memory

    say("Adding a worker")
    helm("--set=worker.replicas=2")
    wait_for(lambda: len(workers()) == 2, workers, PATIENCE)
    assert set(workers()) == set(pods("worker"))
    expect_no_restarted_worker()

    say(f"Evicting {first}, which holds a sandbox")
    evict(first)
    await_move([first])
    assert memory_of(sandbox) == memory
    kubectl("wait", "--for=delete", f"pod/{first}", WITHIN)

    say("Upgrading to another image, with other settings")
    before = {pod["metadata"]["uid"]: name for name, pod in pods().items()}
    helm("--set=worker.replicas=2", "--set=image.tag=next", "--set=config.quota.max_vms=7")
    await_move(before.values())
    assert memory_of(sandbox) == memory
    assert bulkhead("result", job) == "42"
    assert json.loads(bulkhead("status", "--json"))["queues"][0]["maxVms"] == 7
    run_a_job()

    def kept():
        uids = {pod["metadata"]["uid"] for pod in pods().values()}
        return [name for uid, name in before.items() if uid in uids and "redis" not in name]

    wait_for(lambda: not kept(), kept, PATIENCE)
    expect_no_restarted_worker()


def explain():
    for program in ("kubelet", "containerd"):
        print(f"--- {program}\n{end_of_log(program)}")
    for command in ("get pods", "events --types=Warning"):
        print(attempt("kubectl", "--namespace", NAMESPACE, *command.split()).stdout)
    for pod in pods():
        logs = attempt("kubectl", "logs", "-n", NAMESPACE, pod, "--all-containers", "--tail=25")
        print(f"--- {pod}\n{logs.stdout}")


def main():
    os.environ["PATH"] = f"{CACHE}/programs/node/bin:{os.environ['PATH']}"
    say("Starting a cluster")
    start_cluster(CACHE / "image/images.tar", volumes=4)
    ctr("images", "tag", "--force", "localhost/bulkhead:latest", "localhost/bulkhead:next")
    ctr("images", "tag", "--force", "localhost/servers:latest", "localhost/servers:1")
    try:
        test()
    except BaseException:
        explain()
        raise
    print(kubectl("get", "pods"))
    say("The chart works")


if __name__ == "__main__":
    main()
