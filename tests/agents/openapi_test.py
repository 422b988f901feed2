"""Calls the operations of the OpenAPI document. `native` holds each reply to its schema."""

import json
import unittest
from pathlib import Path

import native
import openapi_spec_validator
from native import Refused, Sandbox, call


class Document(unittest.TestCase):
    def test_is_valid_and_is_served_without_a_key(self):
        source = json.loads((Path(__file__).parents[2] / "schemas/openapi.json").read_text())
        self.assertEqual(
            native.http.get("/v1/openapi.json", headers={"Authorization": ""}).json(), source
        )
        openapi_spec_validator.validate(source)

    def test_describes_real_replies(self):
        self.use_jobs_keys_and_secrets()
        sandbox = Sandbox(metadata={"a": "b"})
        self.use_files(sandbox)
        self.use_processes(sandbox)
        self.use_snapshots(sandbox)
        sandbox.delete()
        with self.assertRaises(Refused):
            sandbox.call("GET")

    def use_jobs_keys_and_secrets(self):
        spec = {"language": "bash", "code": "echo a | tee b", "collect": ["b"]}
        job = "/v1/jobs/" + call("POST", "/v1/jobs", spec)["id"]
        self.assertEqual(call("GET", job, wait=120)["result"]["stdout"], "a\n")
        call("POST", f"{job}/cancel")
        call("GET", f"{job}/logs", follow=False)
        call("GET", "/v1/jobs", state="FINISHED", limit=1)
        call("GET", "/v1/pool")
        call("GET", "/v1/templates")
        call("GET", "/v1/templates/base")
        key = call("POST", "/v1/keys", {"tenant": "default"})
        call("GET", "/v1/keys")
        call("DELETE", f"/v1/keys/{key['id']}")
        secret = {"value": "0123456789abcdef", "hosts": ["example.com"], "header": "X-Key: {}"}
        call("PUT", "/v1/secrets/example", secret)
        call("GET", "/v1/secrets")
        call("DELETE", "/v1/secrets/example")
        call("GET", "/v1/audit", denied=True)

    def use_files(self, sandbox):
        sandbox.call("POST", "/files/mkdir", path="a")
        sandbox.call("PUT", "/files", content=b"text", path="a/b", mode="600")
        sandbox.call("POST", "/files/move", {"from": "a/b", "to": "a/c"})
        sandbox.call("POST", "/files/symlink", path="a/d", target="c")
        self.assertEqual(sandbox.call("GET", "/files", path="a/d", offset=1), b"ext")
        sandbox.call("GET", "/files/stat", path="a/d")
        sandbox.call("GET", "/files/list", path="a", recursive=True)
        sandbox.call("DELETE", "/files", path="a/d")

    def use_processes(self, sandbox):
        sandbox.call("POST", "/exec", {"command": ["true"]})
        started = sandbox.call("POST", "/processes", {"command": ["cat"], "pty": {"rows": 5}})
        process = f"/processes/{started['id']}"
        sandbox.call("POST", f"{process}/stdin", content=b"a", offset=0)
        sandbox.call("POST", f"{process}/resize", {"rows": 9, "columns": 9})
        sandbox.call("POST", f"{process}/signal", {"signal": "CONT"})
        sandbox.call("GET", f"{process}/output", follow=False)
        sandbox.call("GET", process)
        sandbox.call("GET", "/processes")
        sandbox.call("GET", "/usage")
        sandbox.call("DELETE", process)

    def use_snapshots(self, sandbox):
        snapshot = sandbox.call("POST", "/snapshots", {"name": "one"})["id"]
        sandbox.call("GET", "/diff", snapshotId=snapshot)
        sandbox.call("PATCH", "", {"ttlMs": 600_000})
        sandbox.call("POST", "/pause")
        sandbox.call("POST", "/resume")
        sandbox.call("GET", "/snapshots")
        call("GET", "/v1/sandboxes", state="RUNNING")
        call("GET", "/v1/snapshots")
        call("GET", f"/v1/snapshots/{snapshot}")
        call("DELETE", f"/v1/snapshots/{snapshot}")


unittest.main()
