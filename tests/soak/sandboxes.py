"""What the soak does with sandboxes."""

from client import bash, expect, expect_result
from jobs import policy_for


class Sandbox:
    def __init__(self, client, description):
        self._client = client
        self.id = description["id"]
        self.path = f"/v1/sandboxes/{self.id}"
        expect(description["state"], "RUNNING", f"the state of {self.path}")

    @classmethod
    def create(cls, client, **spec):
        return cls(client, client.rest("POST", "/v1/sandboxes", spec))

    def post(self, route, body=None):
        return self._client.rest("POST", f"{self.path}/{route}", body)

    def change(self, route, state, body=None):
        expect(self.post(route, body)["state"], state, f"the state of {self.path} after {route}")

    def expect_output(self, code, stdout):
        expect_result(self.post("exec", bash(code)), stdout=stdout)

    def write(self, file, text):
        self._client.rest.text("PUT", f"{self.path}/files?path={file}", text)

    def expect_file(self, file, text):
        found = self._client.rest.text("GET", f"{self.path}/files?path={file}")
        expect(found, text, f"{file} in {self.path}")


def whole_life(client, word):
    """One file is on the disk and one in memory, and both must follow every step."""
    sandbox = Sandbox.create(client, snapshotIntervalMs=2000)
    sandbox.write("disk", word)
    sandbox.expect_output("tee /dev/shm/memory < disk", word)
    snapshot = sandbox.post("snapshots")["id"]
    sandbox.expect_output("rm disk /dev/shm/memory", "")
    sandbox.change("rollback", "RUNNING", {"snapshotId": snapshot})
    sandbox.expect_file("disk", word)

    sandbox.write("disk", "later")
    sandbox.change("pause", "PAUSED")
    sandbox.change("resume", "RUNNING")
    both = "cat disk /dev/shm/memory"
    expect_result(client.run(bash(both, sandboxId=sandbox.id)), stdout=f"later{word}")
    expect_result(client.run(bash(both, snapshotId=snapshot)), stdout=word * 2)

    first, second = (Sandbox(client, f) for f in sandbox.post("fork", {"count": 2})["sandboxes"])
    first.write("disk", "first")
    first.expect_output(both, f"first{word}")
    second.expect_file("disk", "later")
    second.change("pause", "PAUSED")
    for each in (first, second, sandbox):
        client.delete_sandbox(each.path)
    client.rest("DELETE", f"/v1/snapshots/{snapshot}")


class Resident(Sandbox):
    """Runs through the whole soak and never pauses, since that would free what it has leaked."""

    def __init__(self, client, origin):
        spec = {"snapshotIntervalMs": 0, "idleTimeoutMs": 0, "egress": policy_for(origin)}
        super().__init__(client, client.rest("POST", "/v1/sandboxes", spec))
        self._origin = origin

    def visit(self, client, word):
        self.write("/dev/shm/file", word * 20_000)
        self.expect_file("/dev/shm/file", word * 20_000)
        self.expect_output(f"curl -sS -d {word} {self._origin.url}", word)
        result = self.post("exec", {"command": ["sleep", "600"], "timeoutMs": 300})
        expect_result(result, outcome="TIMED_OUT")

    def agent(self):
        """The agent's /proc/PID/status, and how many descriptors it has."""
        result = self.post("exec", bash("sudo ls /proc/1/fd | wc -l; cat /proc/1/status"))
        expect(result["stderr"], "", "what reading the agent's status complained of")
        descriptors, _, status = result["stdout"].partition("\n")
        return status, int(descriptors)
