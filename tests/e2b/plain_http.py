"""Requests that the SDKs have no call for, and waiting for a condition."""

import http.client
import json
import os
import time
from urllib.parse import urlsplit


def connect():
    url = urlsplit(os.environ["E2B_API_URL"])
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    return kind(url.netloc, timeout=120)


def fetch(method, target, headers=None, body=None):
    """Returns the status and the body."""
    connection = connect()
    try:
        connection.request(method, target, body, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


def control(method, target, body=None, **headers):
    """Returns the status and the decoded body."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["X-API-Key"] = os.environ["E2B_API_KEY"]
    status, text = fetch(method, target, headers, None if body is None else json.dumps(body))
    return status, json.loads(text or "null")


def envd_headers(sandbox_id):
    token = control("GET", f"/sandboxes/{sandbox_id}")[1]["envdAccessToken"]
    return {"E2b-Sandbox-Id": sandbox_id, "X-Access-Token": token}


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value
