"""Builds a template with E2B's SDK, and uses it. The working folder has the files to copy."""

import os

import e2b
from e2b import Sandbox, Template
from e2b.api.client.api.templates import (
    get_templates_template_id_builds_build_id_logs as build_logs,
)
from e2b.api.client_sync import get_api_client

template = (
    Template(file_context_path=".")
    .from_base_image()
    .set_envs({"FRUIT": 'a "plum"'})
    .set_envs({"PATH": "/opt/kit:/usr/bin:/bin"})
    .run_cmd("mkdir /opt/kit && ln -s /bin/true /opt/kit/plum", user="root")
    .run_cmd("sed -i '1i PATH=/usr/bin:/bin' /etc/profile", user="root")  # As Debian's own does.
    .set_workdir("/app")
    .copy("site", "site")
    .copy("*.txt", "notes/", mode=0o600)
    .run_cmd("[[ -n $BASH ]] && id -un >who")
    .run_cmd("id -un >/etc/who", user="root")
    .set_start_cmd("sleep 1; touch /tmp/up; exec sleep 1000", e2b.wait_for_file("/tmp/up"))
)
lines = []
built = Template.build(
    template, "shop", memory_mb=384, on_build_logs=lambda entry: lines.append(entry.message)
)
assert sum("RUN id -un >/etc/who" in line for line in lines) == 1, lines
assert Template.exists("shop") and Template.exists("base") and not Template.exists("absent")

assert Template.assign_tags("shop:default", ["v1.0", "spare"]).build_id == built.build_id
Template.remove_tags("shop", "spare")
assert sorted(tag.tag for tag in Template.get_tags("shop")) == ["default", "v1.0"]
assert Template.get_info("shop").template_id == built.template_id
assert "shop" in [each.template_id for each in Template.list().next_items()]

client = get_api_client(e2b.ConnectionConfig())
http = client.get_httpx_client()
log = build_logs.sync(built.template_id, built.build_id, client=client).logs
messages = [entry.message for entry in log]
assert sum("RUN id -un >/etc/who" in line for line in messages) == 1, messages
of_build = f"/templates/shop/builds/{built.build_id}"


def logged(route="logs", field="logs", **query):
    return [each["message"] for each in http.get(f"{of_build}/{route}", params=query).json()[field]]


assert logged(limit=2) == messages[:2] and logged(direction="backward") == messages[::-1]
assert logged(cursor=round(log[-1].timestamp.timestamp() * 1000) + 1) == logged(level="warn") == []
one_by_one = [logged("status", "logEntries", limit=1, logsOffset=at) for at in range(len(log))]
assert one_by_one == [[each] for each in messages], one_by_one

assert http.patch("/v2/templates/shop", json={"public": False}).json()["names"] == ["shop"]
assert "public templates" in http.patch("/templates/shop", json={"public": True}).json()["message"]
assert http.patch("/v2/templates/absent", json={}).status_code == 404
assert [each["buildID"] for each in http.get("/templates/shop").json()["builds"]] == [
    built.build_id
]
assert http.get("/teams").json() == [
    {"teamID": "default", "name": "default", "apiKey": os.environ["E2B_API_KEY"], "isDefault": True}
]

with Sandbox.create("shop:v1.0") as sandbox:
    said = sandbox.commands.run(
        'echo "$FRUIT"; cat who /etc/who site/a/page; stat -c "%U %a" notes/one.txt; pgrep -c sleep'
    )
    assert said.stdout == 'a "plum"\nuser\nroot\nhello\nuser 600\n1\n', said
    assert sandbox.get_info().memory_mb == 384
    sandbox.commands.run("plum")
    assert int(sandbox.commands.run("df -m --output=size / | tail -1").stdout) > 10_000
Sandbox.create(f"shop:{built.build_id}").kill()

try:
    Template.build(Template().from_template("absent"), "shop")
    raise AssertionError("it was built")
except e2b.BuildException as error:
    assert "unknown template" in str(error), error
assert [build.build_id for build in Template.list_builds("shop", tags=["v1.0"]).next_items()] == [
    built.build_id
]
assert Template.delete("shop") and not Template.exists("shop")
