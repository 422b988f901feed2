"""Collects a stack's spans, and decodes them with OpenTelemetry's own packages."""

import asyncio
import http.server
import json
import os
import threading
import time
import urllib.request

import nats
from opentelemetry.propagate import inject
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider

JOB = {
    "command": ["curl", "-s", "https://api.test/a?secret=1"],
    "egress": {"allow": [{"host": "api.test"}]},
}
spans = []


class Collector(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        assert (self.path, self.headers["X-Team"]) == ("/v1/traces", "a")
        assert b"secret=1" not in body
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            names = {each.key: each.value.string_value for each in group.resource.attributes}
            spans.extend((names["service.name"], span) for span in group.scope_spans[0].spans)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


def over_rest(headers):
    key = {"Authorization": f"Bearer {os.environ['BULKHEAD_API_KEY']}"}
    url = os.environ["BULKHEAD_URL"] + "/v1/jobs?wait=120"
    urllib.request.urlopen(
        urllib.request.Request(url, json.dumps(JOB).encode(), headers | key)
    ).close()


def over_nats(headers):
    async def publish():
        client = await nats.connect(os.environ["NATS_URL"])
        await client.jetstream().publish(
            "bulkhead.jobs.default", json.dumps(JOB).encode(), headers=headers
        )
        await client.close()

    asyncio.run(publish())


def tree(trace, parent):
    children = [(role, span) for role, span in trace if span.parent_span_id == parent]
    return {f"{role}: {span.name}": tree(trace, span.span_id) for role, span in children}


def await_trace(is_wanted):
    for _ in range(1200):
        if len(trace := [(role, span) for role, span in spans if is_wanted(span)]) >= 8:
            break
        time.sleep(0.1)
    assert len(trace) == 8, trace
    assert all(0 < span.start_time_unix_nano <= span.end_time_unix_nano for _, span in trace)
    return trace


server = http.server.ThreadingHTTPServer(("127.0.0.1", 4318), Collector)
threading.Thread(target=server.serve_forever, daemon=True).start()
steps = {f"bulkhead-worker: {name}": {} for name in ("restore", "record", "run", "collect")}
below = {
    "bulkhead-dispatcher: queue": {},
    "bulkhead-worker: attempt": steps | {"bulkhead-gateway: request": {}},
}

over_rest({"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-00"})  # Its caller does not sample it.
for submit, entry in (
    (over_rest, "bulkhead-api: POST /v1/jobs"),
    (over_nats, "bulkhead-dispatcher: receive"),
):
    with TracerProvider().get_tracer("test").start_as_current_span("caller") as caller:
        inject(headers := {})
        submit(headers)
    trace_id = caller.context.trace_id.to_bytes(16)
    trace = await_trace(lambda span, wanted=trace_id: span.trace_id == wanted)
    assert tree(trace, caller.context.span_id.to_bytes(8)) == {entry: below}, trace
assert b"\xab" * 16 not in {span.trace_id for _, span in spans}
known = {span.trace_id for _, span in spans}

over_rest({"traceparent": "00-not-hexadecimal-01"})
trace = await_trace(lambda span: span.trace_id not in known)
assert tree(trace, b"") == {"bulkhead-api: POST /v1/jobs": below}, trace
