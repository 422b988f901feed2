"""Builds a template with E2B's SDK, and uses it. The working folder has the files to copy."""

import e2b
from e2b import Sandbox, Template

template = (
    Template(file_context_path=".")
    .from_base_image()
    .set_envs({"FRUIT": 'a "plum"'})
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

with Sandbox.create("shop:v1.0") as sandbox:
    said = sandbox.commands.run(
        'echo "$FRUIT"; cat who /etc/who site/a/page; stat -c "%U %a" notes/one.txt; pgrep -c sleep'
    )
    assert said.stdout == 'a "plum"\nuser\nroot\nhello\nuser 600\n1\n', said
    assert sandbox.get_info().memory_mb == 384

try:
    Template.build(Template().from_template("absent"), "shop")
    raise AssertionError("it was built")
except e2b.BuildException as error:
    assert "unknown template" in str(error), error
assert [build.build_id for build in Template.list_builds("shop", tags=["v1.0"]).next_items()] == [
    built.build_id
]
assert Template.delete("shop") and not Template.exists("shop")
