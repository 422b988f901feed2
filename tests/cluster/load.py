"""The cluster's users: they submit jobs, keep sandboxes, and write down all that they are told."""

import hashlib
import itertools
import random
import threading
import time
from pathlib import Path

import witness
from clients import Refused, Unavailable
from cluster import PATIENCE
from history import Answer, Submission

SMALL = 16
LARGE = 300_000  # A spec or a result of this size goes to the blob store.

_GUEST = Path(__file__).with_name("guest.py").read_text()


class Load:
    def __init__(self, cluster, seed):
        self.sandboxes = []
        self._cluster = cluster
        self._history = cluster.history
        self._seed = seed
        self._numbers = itertools.count(1)
        self._threads = []
        self._followers = {}  # By job, the thread that ends with it.
        self._stopping = threading.Event()
        # On every node, since a listener misses what is published while its own node is down.
        for node in cluster.nats_clients:
            node.listen("bulkhead.results.default.*", lambda job: self._note(job, "nats"))

    def start_stream(self):
        """Submits jobs of every kind until `finish`, and fewer when they are slow to end."""
        self._cluster.rest("POST", "/v1/volumes", {"name": "marks"})
        for number in range(3):
            self._spawn(self._keep_submitting, random.Random(f"{self._seed} {number}"))

    def submit(
        self,
        via="rest",
        egress=False,
        seconds=0,
        input_bytes=0,
        output_bytes=SMALL,
        held=False,
        volume=False,
    ):
        """Returns the job's id at once."""
        job = f"job-{next(self._numbers)}"
        spec = {"id": job, "language": "python", "code": _GUEST, "timeoutMs": 600_000}
        spec["stdin"] = "x" * input_bytes
        spec["args"] = ["job", job, str(seconds), str(output_bytes)]
        if egress:
            spec["egress"] = witness.EGRESS
            spec["args"].append(witness.NAME)
        if volume:
            spec["volumes"] = [{"name": "marks", "path": "/marks"}]
            spec["code"] = (
                f"import tempfile; tempfile.mkstemp(prefix='{job}.', dir='/marks')\n{_GUEST}"
            )
        if held:
            self._cluster.witness.held.add(job)
        submission = Submission(job, time.monotonic(), via, egress, output_bytes, volume)
        self._followers[job] = self._spawn(self._see_through, submission, spec)
        return job

    def hold_job(self, hosts=None, output_bytes=SMALL):
        """Returns a job with egress that runs, on one of `hosts`, until it is released."""
        elsewhere = []  # They keep their places, so that the next one is likelier to land right.
        while True:
            job = self.submit(egress=True, output_bytes=output_bytes, held=True)
            if self.host_of(job) in (hosts or self._cluster.hosts):
                self._cluster.witness.held.difference_update(elsewhere)
                return job
            elsewhere.append(job)

    def release(self, job):
        self._cluster.witness.held.discard(job)

    def host_of(self, job):
        return self._cluster.wait(f"{job} to call", lambda: self._history.calls_of(job))[0].host

    def result_of(self, job):
        return self._cluster.wait(f"{job} to finish", lambda: self._history.answers_of(job))[0]

    def add_sandbox(self, snapshot_interval_ms):
        """Returns the id of a sandbox in which a counter runs, and is in a snapshot."""
        rest = self._cluster.rest
        spec = {
            "egress": witness.EGRESS,
            "idleTimeoutMs": 0,
            "snapshotIntervalMs": snapshot_interval_ms,
        }
        sandbox = rest("POST", "/v1/sandboxes", spec)["id"]
        command = ["python3", "-c", _GUEST, "counter", sandbox, witness.NAME]
        rest("POST", f"/v1/sandboxes/{sandbox}/processes", {"command": command})
        self.next_beat(sandbox)
        if snapshot_interval_ms:
            rest("POST", f"/v1/sandboxes/{sandbox}/snapshots", {"name": "counting"})
        self.sandboxes.append(sandbox)
        return sandbox

    def remove_sandbox(self, sandbox):
        self.sandboxes.remove(sandbox)
        self._cluster.rest("DELETE", f"/v1/sandboxes/{sandbox}")

    def next_beat(self, sandbox, away_from=None, patience=PATIENCE):
        now = time.monotonic()

        def fresh():
            beats = self._history.beats_of(sandbox)
            return [beat for beat in beats if beat.at > now and beat.host != away_from]

        return self._cluster.wait(f"sandbox {sandbox} to beat", fresh, patience)[0]

    def await_progress(self):
        """Until a new job has finished, and every sandbox beats and answers."""
        self.result_of(self.submit())
        for sandbox in self.sandboxes:
            self.next_beat(sandbox)
            target = f"/v1/sandboxes/{sandbox}/processes"
            self._cluster.wait(target, lambda target=target: self._cluster.rest("GET", target))

    def finish(self):
        """Waits for every job, and reads each result once more."""
        self._stopping.set()
        self._cluster.witness.held.clear()
        wait, rest = self._cluster.wait, self._cluster.rest
        wait("every job's result", lambda: not any(each.is_alive() for each in self._threads))
        wait("an empty queue", lambda: rest("GET", "/v1/pool")["queues"][0]["unfinished"] == 0)
        for submission in self._history.submissions:
            target = f"/v1/jobs/{submission.job}"
            self._note(wait(target, lambda target=target: rest("GET", target)), "rest")
        if any(submission.volume for submission in self._history.submissions):
            files = wait("the volume", lambda: rest("GET", "/v1/volumes/marks/files/list?path=/"))
            self._history.marks += [file["path"][1:].split(".")[0] for file in files["entries"]]

    def _spawn(self, function, *arguments):
        thread = threading.Thread(target=function, args=arguments, daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread

    def _keep_submitting(self, chance):
        while not self._stopping.wait(chance.uniform(0, 1)):
            job = self.submit(
                via=chance.choice(["rest", "rest", "nats"]),
                egress=chance.random() < 0.4,
                seconds=chance.uniform(0, 4),
                input_bytes=LARGE if chance.random() < 0.1 else 0,
                output_bytes=LARGE if chance.random() < 0.2 else SMALL,
                volume=chance.random() < 0.3,
            )
            self._followers[job].join(timeout=15)  # An outage must not end the load.

    def _see_through(self, submission, spec):
        try:
            _insist(lambda: self._send(submission.via, spec))
            self._history.submissions.append(submission)
            while not self._note(_insist(lambda: self._read(submission)), "rest"):
                pass
        except Refused as error:
            self._history.wrong_replies.append(str(error))

    def _send(self, via, spec):
        if via == "rest":
            self._cluster.rest("POST", "/v1/jobs", spec)
        else:
            random.choice(self._cluster.nats_clients).request("bulkhead.jobs.default", spec)

    def _read(self, submission):
        try:
            return self._cluster.rest("GET", f"/v1/jobs/{submission.job}?wait=20")
        except Refused as error:
            if error.status == 404 and submission.via == "nats":
                raise Unavailable("it is still in the inbox") from error
            raise

    def _note(self, job, via):
        """Whether the job has finished."""
        if job["state"] != "FINISHED":
            return False
        result = job["result"]
        text = result["stdout"]
        output = text[:SMALL], len(text), hashlib.sha256(text.encode()).hexdigest()
        ending = result["outcome"], result["exitCode"], job["attempts"], job["finishedAt"]
        if result["outputOmitted"]:
            output = None, None, None
        self._history.answers.append(Answer(job["id"], time.monotonic(), via, *ending, *output))
        return True


def _insist(request):
    while True:
        try:
            return request()
        except Unavailable:
            time.sleep(0.5)
