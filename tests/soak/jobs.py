"""Each kind of job in the soak. `word` is a random text, so no result can pass for another."""

import base64

from client import bash, expect, expect_result, python
from up import wait_for


def python_with_input(client, word):
    spec = python("import sys; print(input()[::-1], sys.argv[1])", stdin=word, args=["a"])
    expect_result(client.run(spec), stdout=f"{word[::-1]} a\n")


def bash_with_variable(client, word):
    expect_result(client.run(bash('echo "$WORD"', env={"WORD": word})), stdout=f"{word}\n")


def command(client, word):
    expect_result(client.run({"command": ["echo", word]}), stdout=f"{word}\n")


def failure(client, word):
    result = client.run(bash(f"echo {word} >&2; exit 3"))
    expect_result(result, exitCode=3, stderr=f"{word}\n")


def signal(client, word):
    result = client.run(bash(f"echo {word}; kill -KILL $$"))
    expect_result(result, outcome="SIGNALED", signal=9, stdout=f"{word}\n")


def invalid_spec(client, word):
    client.expect_refusal(400, "POST", "/v1/jobs", {"language": word, "code": "1"})


def time_out(client, word):
    result = client.run({"command": ["sleep", "600"], "timeoutMs": 500})
    expect_result(result, outcome="TIMED_OUT")


def cancellation_at_once(client, word):
    job = client.submit({"command": ["sleep", "600"]})
    client.rest("POST", f"/v1/jobs/{job}/cancel")
    expect_result(client.result_of(job), outcome="CANCELLED")


def cancellation_under_way(client, word):
    job = client.submit(bash(f"echo {word}; sleep 600"))
    logs = f"/v1/jobs/{job}/logs?follow=false"
    wait_for(f"the output of job {job}", lambda: word in client.rest.text("GET", logs))
    client.rest("POST", f"/v1/jobs/{job}/cancel")
    expect_result(client.result_of(job), outcome="CANCELLED", stdout=f"{word}\n")


def followed_output(client, word):
    job = client.submit(python(f"print('{word}')"))
    events = client.rest.text("GET", f"/v1/jobs/{job}/logs")
    expect(word in events and "event: result" in events, True, f"whether {events!r} is whole")
    expect_result(client.result_of(job), stdout=f"{word}\n")


def large_output(client, word):
    result = client.run(python(f"print('{word}' * 65536, end='')"))
    expect_result(result, stdout=word * 65536)


def truncated_output(client, word):
    result = client.run(python(f"print('{word}' * 65536)", maxOutputBytes=len(word) * 100))
    expect_result(result, stdout=word * 100, truncated=True)


def collected_files(client, word):
    """Both the spec and the result are large enough to be blobs."""
    text = word * 20_000
    spec = bash("cp in a.out; head -c 9 in > b.out", files=[{"path": "in", "text": text}])
    result = client.run(spec | {"collect": ["*.out"]})
    expect_result(result)
    files = {file["path"]: base64.b64decode(file["base64"]).decode() for file in result["files"]}
    expect(files, {"a.out": text, "b.out": text[:9]}, "what was collected")


def egress(origin, client, word):
    spec = {"command": ["curl", "-sS", "-d", word, origin.url], "egress": policy_for(origin)}
    expect_result(client.run(spec), stdout=word)


def denied_egress(origin, client, word):
    curl = ["curl", "-sS", "-o", "/dev/null", "-w", "%{http_code}", f"http://{word}.test/"]
    expect_result(client.run({"command": curl, "egress": policy_for(origin)}), stdout="403")


def policy_for(origin):
    return {"allow": [{"host": origin.name}]}
