"""A client of the REST API that holds every request and reply to the OpenAPI document."""

import json
import os
import re
import time

import httpx
import jsonschema

http = httpx.Client(
    base_url=os.environ["BULKHEAD_URL"],
    headers={"Authorization": f"Bearer {os.environ['BULKHEAD_API_KEY']}"},
    timeout=300,
    trust_env=False,
)
document = http.get("/v1/openapi.json").json()
# The document leaves room for later fields. Today's replies may have only today's.
for message in document["components"]["schemas"].values():
    message["additionalProperties"] = False


class Refused(Exception):
    def __init__(self, reply):
        self.status = reply.status_code
        super().__init__(reply.json()["error"]["message"])


def operation_for(method, path):
    for pattern, item in document["paths"].items():
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path) and method.lower() in item:
            return item[method.lower()]
    raise AssertionError(f"{method} {path} is not in the document")


def resolved(part):
    if "$ref" not in part:
        return part
    kind, name = part["$ref"].split("/")[-2:]
    return document["components"][kind][name]


def check(value, schema):
    schema = {**schema, "components": document["components"]}
    jsonschema.Draft202012Validator(schema).validate(value)


def call(method, path, /, body=None, content=None, **query):
    operation = operation_for(method, path)
    assert set(query) <= {resolved(each)["name"] for each in operation.get("parameters", [])}
    if body is not None:
        check(body, operation["requestBody"]["content"]["application/json"]["schema"])
    reply = http.request(method, path, json=body, content=content, params=query)
    expected = resolved(
        operation["responses"][str(reply.status_code) if reply.is_success else "default"]
    )
    media_type = reply.headers["Content-Type"].partition(";")[0]
    schema = expected["content"][media_type]["schema"]
    if media_type != "application/json":
        return reply.content
    check(reply.json(), schema)
    if not reply.is_success:
        raise Refused(reply)
    return reply.json()


def events(lines):
    """The (type, data) of server-sent events."""
    for line in lines:
        field, _, value = line.partition(": ")
        if field == "event":
            kind = value
        elif field == "data":
            yield kind, json.loads(value)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


class Sandbox:
    def __init__(self, id=None, **spec):
        self.id = id or call("POST", "/v1/sandboxes", spec)["id"]
        self.path = f"/v1/sandboxes/{self.id}"

    def call(self, method, route="", body=None, **more):
        return call(method, self.path + route, body, **more)

    def run(self, code, **cell):
        return self.call("POST", "/cells", {"code": code, **cell})

    def value(self, code, **cell):
        execution = self.run(code, **cell)
        assert "error" not in execution, execution["error"]["traceback"]
        return execution["text"]

    def is_busy(self, context="python"):
        contexts = self.call("GET", "/contexts")["contexts"]
        return next(each["busy"] for each in contexts if each["id"] == context)

    def delete(self):
        self.call("DELETE")
