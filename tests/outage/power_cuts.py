"""Cuts the power under load, again and again, and looks for all that was acknowledged."""

import itertools
import os
import random
import threading
import time
from collections import Counter

from clients import SLOWNESS, Refused, Rest, Unavailable
from disks import LoopDisk
from installation import bash, expect, failure_of
from up import ADDRESS, wait_for


def survive(site, cuts, file_system, config=""):
    seed = int(os.environ.get("BULKHEAD_TEST_SEED", "1"))
    chance = random.Random(seed)
    disk = LoopDisk(site.data, 6144, file_system)
    site.start(config)
    clients = [Jobs(site), QueuedJobs(site), JobsWithEgress(site), Keys(site), Sandbox(site)]
    for _ in range(cuts):
        with Load(clients) as load:
            load.await_progress()
            time.sleep(chance.uniform(0, 1))
            site.halt(meanwhile=disk.drop_unsynced_writes)
        disk.unmount()
        disk.mount()
        site.start(config)
        for client in clients:
            client.check()
    for client in clients:
        client.check(everything=True)
    counts = sum((client.counts() for client in clients), Counter())
    print(f"{cuts} cuts on {file_system}, seed {seed}, kept:", dict(counts))


def lose_work_without_sync(site):
    """Shows that the cuts are real, and that the setting has its effect."""
    try:
        survive(site, 1, "ext4", "nats.sync = false")
    except (AssertionError, Refused) as loss:
        print(f"Without syncing: {loss}")
    else:
        raise AssertionError("a cut lost nothing, though nothing was synced")


class Load:
    """Each client takes steps on a thread of its own, until the stack is gone."""

    def __init__(self, clients):
        self._steps = dict.fromkeys(clients, 0)
        self._threads = [threading.Thread(target=self._run, args=[each]) for each in clients]
        self._errors = []
        self._ending = False

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._ending = True
        for thread in self._threads:
            thread.join()
        expect(self._errors, [], "what went wrong under load")

    def await_progress(self):
        wait_for("two steps of each", lambda: self._errors or min(self._steps.values()) >= 2)

    def _run(self, client):
        while not self._ending:
            try:
                client.step()
                self._steps[client] += 1
            except Unavailable:
                time.sleep(0.1)
            except Exception as error:
                self._errors.append(error)
                return


class Client:
    """Notes what was acknowledged, as (kind, check), and runs those checks after a cut."""

    def __init__(self, site):
        self.site = site
        self.numbers = itertools.count()
        self._promises = []
        self._checked = 0

    def note(self, kind, check):
        self._promises.append((kind, check))

    def check(self, everything=False):
        for _, check in self._promises[0 if everything else self._checked :]:
            check()
        self._checked = len(self._promises)

    def counts(self):
        return Counter(kind for kind, _ in self._promises)

    def note_job(self, kind, job, stdout):
        def check():
            expect(self.site.finished(job)["result"]["stdout"], stdout, f"the output of {job}")

        self.note(kind, check)

    def await_and_note_result(self, job):
        seen = self.site.finished(job)
        self.note("results", lambda: expect(self.site.finished(job), seen, f"job {job}"))


class Jobs(Client):
    """Every other one has a spec and a result that go to the blob store."""

    def step(self):
        number = next(self.numbers)
        text = f"{number}\n" * (150_000 if number % 2 else 1)
        job = self.site.submit(bash("cat", stdin=text))
        self.note_job("jobs", job, text)
        self.await_and_note_result(job)


class QueuedJobs(Client):
    def step(self):
        job = f"queued-{next(self.numbers)}"
        self.site.up.nats.request("bulkhead.jobs.default", bash(f"echo {job}", id=job))
        self.note("jobs over NATS", lambda: self._check(job))
        time.sleep(0.5 if SLOWNESS == 1 else 10)  # Or its backlog would starve the others.

    def _check(self, job):
        wait_for(
            f"job {job}",
            lambda: not failure_of(self.site.rest, "GET", f"/v1/jobs/{job}"),
            60 * SLOWNESS,
        )
        expect(self.site.finished(job)["result"]["stdout"], f"{job}\n", f"the output of {job}")


class JobsWithEgress(Client):
    """They linger after their effect, so that most cuts fall between that and a result."""

    def step(self):
        job = f"online-{next(self.numbers)}"
        origin = self.site.origin
        code = f"curl -sS -d {job} {origin.url}; sleep 2"
        self.site.submit(bash(code, id=job, egress=self.site.policy))
        self.note("jobs with egress", lambda: self._check(job))
        while not origin.bodies[job] and self.site.rest("GET", f"/v1/jobs/{job}?wait=0.1"):
            pass

    def _check(self, job):
        outcome = self.site.finished(job)["result"]["outcome"]
        allowed = {"EXITED": [1], "LOST": [0, 1]}[outcome]
        effects = self.site.origin.bodies[job]
        expect(effects in allowed, True, f"whether {effects} effects suit {job}, which {outcome}")

    def check(self, everything=False):
        super().check(everything)
        twice = [job for job, effects in self.site.origin.bodies.items() if effects > 1]
        expect(twice, [], "the jobs that had their effect twice")


class Keys(Client):
    def step(self):
        number = next(self.numbers)
        key = self.site.rest("POST", "/v1/keys", {"tenant": "default"})
        if number % 2:
            self.site.rest("DELETE", f"/v1/keys/{key['id']}")
        self.note("revocations" if number % 2 else "keys", lambda: self._check(key, number % 2))
        time.sleep(0.2)

    def _check(self, key, revoked):
        refusal = failure_of(Rest(ADDRESS, key["key"]), "GET", "/v1/secrets")
        expect(" 401 " in refusal, bool(revoked), f"whether key {key['id']} is refused")


class Sandbox(Client):
    """It has a number in its memory, which grows with each snapshot and pause."""

    def __init__(self, site):
        super().__init__(site)
        self._path = site.create_sandbox()

    def step(self):
        number = next(self.numbers)
        self.site.rest.text("PUT", f"{self._path}/files?path=/dev/shm/number", str(number))
        if number % 2:
            self.site.rest("POST", f"{self._path}/pause")
            self.note("pauses", lambda: self._check_pause(number))
        else:
            snapshot = self.site.rest("POST", f"{self._path}/snapshots")["id"]
            self.note("snapshots", lambda: self._check_snapshot(snapshot, number))

    def _check_pause(self, number):
        now = int(self.site.rest.text("GET", f"{self._path}/files?path=/dev/shm/number"))
        expect(now >= number, True, f"whether the sandbox, at {now}, has kept {number}")

    def _check_snapshot(self, snapshot, number):
        job = self.site.submit(bash("cat /dev/shm/number", snapshotId=snapshot))
        self.site.expect_one_attempt(job, str(number))
