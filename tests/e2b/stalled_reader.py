"""Starts a process with endless output and reads none of it. The argument is the api's pid."""

import json
import os
import sys
from pathlib import Path

from e2b import Sandbox
from plain_http import connect, envd_headers, eventually, fetch


def api_mebibytes():
    return int(Path(f"/proc/{sys.argv[1]}/statm").read_text().split()[1]) / 256


def printed_bytes(sandbox):
    key = {"Authorization": "Bearer " + os.environ["BULKHEAD_API_KEY"]}
    listed = json.loads(fetch("GET", f"/v1/sandboxes/{sandbox.sandbox_id}/processes", key)[1])
    return listed["processes"][0]["stdoutBytes"]


with Sandbox.create(timeout=900) as sandbox:
    before = api_mebibytes()
    start = json.dumps({"process": {"cmd": "head", "args": ["-c", "100M", "/dev/zero"]}}).encode()
    headers = {**envd_headers(sandbox.sandbox_id), "Content-Type": "application/connect+json"}
    stalled = connect()
    stalled.request("POST", "/process.Process/Start", len(start).to_bytes(5) + start, headers)
    reply = stalled.getresponse()
    assert sandbox.commands.run("echo others are served").stdout == "others are served\n"

    # It can finish only once its reader has been dropped.
    growth = []
    eventually(
        lambda: growth.append(api_mebibytes() - before) or printed_bytes(sandbox) == 100 << 20
    )
    assert max(growth) < 16, max(growth)
    received = sum(map(len, iter(lambda: reply.fp.read1(1 << 20), b"")))
    assert received < 50 << 20, received
