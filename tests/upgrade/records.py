"""Has a release store records of every kind, and checks that today's build gives them back.

What the release answered, and the credentials that it gave out, are the `facts`. No check here
resumes a snapshot or starts a built template, so a sample needs none of their bulk.
"""

import base64
import hashlib
from urllib.parse import urlencode

from clients import Refused, Rest
from installation import PATIENCE, get
from up import ADDRESS, wait_for

SECRET = "not-a-real-secret"
EGRESS = {"allow": [{"host": "api.example.test", "secret": "example"}]}
USE_SECRET = "curl -sS -d hello https://api.example.test/orders"

# Its spec and its result are too large for NATS, so both are blobs.
_LARGE = {"language": "bash", "code": "head -c 100000", "stdin": "0123456789" * 30_000}
_FINISHED = [
    {"id": "failed", "command": ["sh", "-c", "echo façade; printf '\\377' >&2; exit 3"]},
    {"idempotencyKey": "order 1/2", "language": "bash", "code": "date >f", "collect": ["f"]},
    {"id": "large", **_LARGE},
    {"id": "out", "language": "bash", "code": f"{USE_SECRET}; curl b.test", "egress": EGRESS},
]
_QUEUED = [
    ({"idempotencyKey": "order 2/2", "language": "python", "code": "print(6 * 7)"}, "42\n"),
    ({"id": "large-queued", **_LARGE}, "0123456789" * 10_000),
    ({"id": "out-queued", "language": "bash", "code": USE_SECRET, "egress": EGRESS}, "hello"),
]
_PUBLISH = """import asyncio, nats, os
async def main():
    link = await nats.connect(os.environ["NATS_URL"])
    spec = b'{"id": "from-nats", "command": ["echo", "inbox"]}'
    await link.jetstream().publish("bulkhead.jobs.acme", spec)
asyncio.run(main())"""
_ASLEEP = {
    "idempotencyKey": "preview",
    "metadata": {"task": "réfactor"},
    "env": {"FRUIT": "plum"},
    "egress": EGRESS | {"deny": [{"host": "b.test"}], "limits": {"maxBytesSent": 1_000_000}},
    "wakeOnUse": False,
}


def finish(rest, kind, made):
    """Waits for a job or a build."""

    def ended():
        reply = rest("GET", f"/v1/{kind}/{made['id']}?wait=60")
        return reply["state"] not in ("QUEUED", "RUNNING") and reply

    return wait_for(f"{kind} {made['id']}", ended, PATIENCE)


def token_requests(sandbox):
    """For each of a sandbox's tokens, a request that it opens: the target, the other headers,
    and the token's header and value."""
    name, agent = sandbox["id"], sandbox["agentToken"]
    # E2B's SDKs are given this one.
    traffic = hashlib.sha256(f"traffic {agent}".encode()).hexdigest()[:40]
    traffic = f"{agent.partition('.')[0]}.{traffic}"
    return [
        (f"/v1/sandboxes/{name}/ports/8000/note", {}, "X-Bulkhead-Token", sandbox["accessToken"]),
        ("/files?path=note", {"E2b-Sandbox-Id": name}, "X-Access-Token", agent),
        ("/note", {"Host": f"8000-{name}.localhost"}, "E2B-Traffic-Access-Token", traffic),
    ]


def signed_url(sandbox):
    """For reading a file, as E2B's SDKs make it."""
    digest = hashlib.sha256(f"note:read::{sandbox['agentToken']}".encode()).digest()
    signature = "v1_" + base64.b64encode(digest).decode().rstrip("=")
    return "/files?" + urlencode({"path": "note", "signature": signature})


def store(installation):
    admin = installation.admin
    key, revoked = (admin("POST", "/v1/keys", {"tenant": "acme", "name": n}) for n in ("a", "b"))
    admin("DELETE", f"/v1/keys/{revoked['id']}")
    acme = Rest(ADDRESS, key["key"])
    secret = {"value": SECRET, "hosts": ["api.example.test"], "header": "Authorization: Bearer {}"}
    acme("PUT", "/v1/secrets/example", secret)
    jobs = [finish(acme, "jobs", acme("POST", "/v1/jobs", spec))["id"] for spec in _FINISHED]
    wait_for("the audit events", lambda: len(acme("GET", "/v1/audit?id=out")["events"]) == 2)

    recipe = {"dockerfile": "FROM base\nRUN echo built >/etc/kit\nENV KIT=set"}
    build = finish(acme, "builds", acme("POST", "/v1/templates/kit/builds", recipe))
    assert build["state"] == "SUCCEEDED", build
    acme("POST", "/v1/templates/kit/tags", {"tags": ["v1"]})

    asleep = f"/v1/sandboxes/{acme('POST', '/v1/sandboxes', _ASLEEP)['id']}"
    snapshot = acme("POST", f"{asleep}/snapshots", {"name": "good"})
    sandbox = acme("POST", f"{asleep}/pause")

    targets = [f"/v1/jobs/{job}" for job in jobs]
    targets += ["/v1/secrets", "/v1/audit?id=out", f"/v1/builds/{build['id']}"]
    targets += ["/v1/templates/kit:v1", asleep, f"{asleep}/snapshots"]
    targets += [f"/v1/snapshots/{snapshot['id']}"]
    return {
        "key": key["key"],
        "revoked key": revoked["key"],
        "keys": admin("GET", "/v1/keys"),
        "finished": jobs,
        "sandbox": sandbox,
        "build": build["id"],
        "replies": {target: _comparable(acme("GET", target)) for target in targets},
    }


def queue(installation, facts):
    acme = Rest(ADDRESS, facts["key"])
    facts["queued"] = [acme("POST", "/v1/jobs", spec)["id"] for spec, _ in _QUEUED]
    installation.python("-c", _PUBLISH)
    assert all(acme("GET", f"/v1/jobs/{job}")["state"] == "QUEUED" for job in facts["queued"])


def _comparable(reply):
    """Long texts become digests. A reply may give other tokens, as long as the old ones work."""
    if isinstance(reply, dict):
        tokens = ("accessToken", "agentToken")
        return {name: _comparable(value) for name, value in reply.items() if name not in tokens}
    if isinstance(reply, str) and len(reply) > 1000:
        return hashlib.sha256(reply.encode()).hexdigest()
    return reply


def _cut_to(old, new):
    """`new`, without the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _cut_to(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(_cut_to, old, new))
    return new


class Records:
    """Tests for a class that has `installation`, with today's build started, and `facts`."""

    maxDiff = None

    @property
    def acme(self):
        return Rest(ADDRESS, self.facts["key"])

    def assert_refused(self, status, rest, *request):
        with self.assertRaises(Refused) as refusal:
            rest(*request)
        self.assertEqual(refusal.exception.status, status, refusal.exception)

    def test_every_reply_is_as_it_was(self):
        for target, old in self.facts["replies"].items():
            with self.subTest(target):
                self.assertEqual(_cut_to(old, _comparable(self.acme("GET", target))), old)

    def test_a_builds_log_is_whole(self):
        log = self.acme.text("GET", f"/v1/builds/{self.facts['build']}/logs")
        self.assertRegex(log, r"(?s)echo built.*event: result")

    def test_keys_are_listed_and_a_revoked_one_stays_revoked(self):
        old = self.facts["keys"]
        self.assertEqual(_cut_to(old, self.installation.admin("GET", "/v1/keys")), old)
        self.assert_refused(401, Rest(ADDRESS, self.facts["revoked key"]), "GET", "/v1/jobs")

    def test_queued_jobs_run_once_and_the_secret_is_sent(self):
        for job, (_, output) in zip(self.facts["queued"], _QUEUED, strict=True):
            reply = finish(self.acme, "jobs", {"id": job})
            self.assertEqual((reply["attempts"], reply["result"]["stdout"]), (1, output), job)
        self.assertEqual(set(self.installation.origin.credentials), {f"Bearer {SECRET}"})

    def test_what_waited_in_the_inbox_runs(self):
        def listed():
            return any(job["id"] == "from-nats" for job in self.acme("GET", "/v1/jobs")["jobs"])

        wait_for("the inbox to be emptied", listed)
        reply = finish(self.acme, "jobs", {"id": "from-nats"})
        self.assertEqual(reply["result"]["stdout"], "inbox\n")

    def test_ids_and_idempotency_keys_give_the_same_jobs(self):
        for job, spec in zip(self.facts["finished"], _FINISHED, strict=True):
            old = self.facts["replies"][f"/v1/jobs/{job}"]
            again = self.acme("POST", "/v1/jobs", spec)
            self.assertEqual((again["id"], again["finishedAt"]), (job, old["finishedAt"]))
            self.assert_refused(409, self.acme, "POST", "/v1/jobs", spec | {"args": ["other"]})
        for job, (spec, _) in zip(self.facts["queued"], _QUEUED, strict=True):
            self.assertEqual(self.acme("POST", "/v1/jobs", spec)["id"], job)

    def test_an_idempotency_key_gives_the_same_sandbox(self):
        again = self.acme("POST", "/v1/sandboxes", _ASLEEP)
        self.assertEqual(again["id"], self.facts["sandbox"]["id"])
        self.assert_refused(409, self.acme, "POST", "/v1/sandboxes", _ASLEEP | {"env": {}})

    def test_a_signed_url_is_known(self):
        target = signed_url(self.facts["sandbox"])
        self.assertIn(get(target, {})[0], (409, 502))
        self.assertEqual(get(target.replace("path=note", "path=other"), {})[0], 401)

    def test_a_sandboxs_tokens_are_known(self):
        # It does not wake on use, so a token that is accepted meets another refusal.
        for target, headers, header, token in token_requests(self.facts["sandbox"]):
            with self.subTest(header):
                self.assertIn(get(target, headers | {header: token})[0], (409, 502))
                self.assertIn(get(target, headers | {header: token + "0"})[0], (401, 403))
