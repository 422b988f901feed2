"""The soak's client. It keeps count of what the stack has been given to retain."""

import base64
import json
import time

from clients import PATIENCE, Refused

_INLINE_SPEC_BYTES = 32 << 10  # A larger one is a blob,
_INLINE_RESULT_BYTES = 64 << 10  # and so is a larger result.
_TOMBSTONE_SECONDS = 10 * 60 + 5  # A deleted sandbox's record stays for ten minutes,
_DIRECTORY_SECONDS = _TOMBSTONE_SECONDS + 10 * 60  # and its id until the next sweep after that.


def expect(actual, wanted, what):
    if actual != wanted:
        raise AssertionError(f"{what} is {actual!r:.500}, and should be {wanted!r:.500}")


def expect_result(result, **wanted):
    """Unless `wanted` says otherwise, that of a program which succeeded and printed nothing."""
    usual = {"outcome": "EXITED", "stdout": "", "truncated": False}
    if "outcome" not in wanted:
        usual |= {"exitCode": 0, "stderr": ""}
    for field, value in (usual | wanted).items():
        expect(result[field], value, f"the {field} of {result!r:.500}")


def bash(code, **more):
    return {"language": "bash", "code": code, **more}


def python(code, **more):
    return {"language": "python", "code": code, **more}


class Client:
    """Specs and results are kept for an hour at the least, so all of a soak's are retained data."""

    def __init__(self, rest):
        self.rest = rest
        self.jobs = []
        self.job_blobs = []  # The size of each.
        self.deletions = []  # When each sandbox was deleted.

    def submit(self, spec):
        job = self.rest("POST", "/v1/jobs", spec)["id"]
        self.jobs.append(job)
        if (size := len(json.dumps(spec))) > _INLINE_SPEC_BYTES:
            self.job_blobs.append(size)
        return job

    def result_of(self, job):
        reply = self.rest("GET", f"/v1/jobs/{job}?wait={PATIENCE - 10}")
        expect(reply["state"], "FINISHED", f"the state of job {job}")
        expect(reply["attempts"] > 1, False, f"whether job {job} was run again")
        result = reply["result"]
        size = len(result["stdout"]) + len(result["stderr"])
        size += sum(len(base64.b64decode(file["base64"])) for file in result["files"])
        if size > _INLINE_RESULT_BYTES:
            self.job_blobs.append(size)
        return result

    def run(self, spec):
        return self.result_of(self.submit(spec))

    def delete_sandbox(self, path):
        expect(self.rest("DELETE", path)["state"], "DELETED", f"the state of {path}")
        self.deletions.append(time.monotonic())
        self.expect_refusal(404, "GET", path)

    def tombstones(self):
        return sum(time.monotonic() - at < _TOMBSTONE_SECONDS for at in self.deletions)

    def remembered_ids(self):
        return sum(time.monotonic() - at < _DIRECTORY_SECONDS for at in self.deletions)

    def expect_refusal(self, status, *request):
        try:
            self.rest(*request)
        except Refused as refusal:
            expect(refusal.status, status, f"the status of {refusal}")
        else:
            raise AssertionError(f"{request} succeeded, and should have got {status}")
