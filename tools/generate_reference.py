"""Writes the manual's tables of commands, routes, settings and metrics from their sources.

Usage: generate_reference.py BULKHEAD [--check]

`./dev docs` runs it. With --check, as in the test Docs.Reference, it only says what is out of date.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from check_layers import ALLOWED, ROLES

ROOT = Path(__file__).parent.parent
MARKER = "<!-- tools/generate_reference.py writes the rest. -->\n"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [heads, *rows]]
    head, *body = (f"| {line} |\n" for line in lines)
    return "".join(["\n", head, "|---" * len(heads) + "|\n", *body])


def code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def commands_below(program: str, words: list[str]) -> Iterator[tuple[str, str]]:
    text = subprocess.check_output([program, "help", *words], text=True)
    summary, usage = text.split("\n\n")[:2]
    if usage.endswith(" ".join([*words, "COMMAND"])):
        for name in re.findall(r"^  ([a-z][\w-]*)  ", text, re.MULTILINE):
            yield from commands_below(program, [*words, name])
    else:
        usage = usage.removeprefix("Usage: bulkhead ").replace(" [OPTIONS]", "")
        yield f"`{usage}`", " ".join(summary.split()).removesuffix(".")


def roles_of_routes() -> dict[str, str]:
    source = (ROOT / "api/access/rules.cc").read_text()
    return {
        route: role.lower()
        for role, routes in re.findall(r"add\(\{[^}]*Role::k(\w+)(.*?)\}\);", source, re.DOTALL)
        for route in re.findall(r'"(.+?)"', routes)
    }


def message_in(part: object) -> str:
    names = re.findall(r"#/components/schemas/(\w+)", json.dumps(part))
    return str(names[0]) if names else ""


def routes() -> str:
    api = json.loads((ROOT / "schemas/openapi.json").read_text())
    roles = roles_of_routes()
    by_tag = defaultdict(list)

    def resolved(parameter: dict[str, Any]) -> Any:
        name = parameter.get("$ref", "").rpartition("/")[2]
        return api["components"]["parameters"].get(name, parameter)

    for path, operations in api["paths"].items():
        operations.pop("parameters", None)
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            parameters = map(resolved, operation.get("parameters", []))
            query = code(each["name"] for each in parameters if each["in"] == "query")
            body, reply = (message_in(operation.get(key)) for key in ("requestBody", "responses"))
            messages = f"{body} → {reply}".strip() if body or reply else ""
            row = (f"`{route}`", operation["summary"], query, messages, roles.get(route, ""))
            by_tag[operation["tags"][0]].append(row)
    heads = ("Route", "Does", "Query", "Body → reply", "Role")
    return "".join(f"\n### {tag}\n{table(heads, rows)}" for tag, rows in by_tag.items())


@dataclass
class Field:
    name: str
    type: str
    is_map: bool
    default: str
    comment: str


FIELD = re.compile(
    r"(?:optional |repeated |(?P<map>map<string, ))(?P<type>[\w.]+)>? (?P<name>\w+) = \d+"
    r'(?: \[default = "?(?P<default>.*?)"?\])?;'
)


def read_protos(*names: str) -> tuple[dict[str, list[Field]], dict[str, list[str]]]:
    """The fields of each message and the values of each enum, by their unqualified names."""
    messages: dict[str, list[Field]] = defaultdict(list)
    enums: dict[str, list[str]] = defaultdict(list)
    scopes: list[str] = []
    comments: list[str] = []
    for line in "".join((ROOT / "schemas" / name).read_text() for name in names).splitlines():
        statement, _, comment = (part.strip() for part in f" {line}".partition(" // "))
        comments += [comment] if comment else []
        if not statement:
            continue
        if statement.endswith("{"):
            scopes.append(statement.split()[1])
        elif statement == "}":
            scopes.pop()
        elif found := FIELD.fullmatch(statement):
            kind, default = found["type"].rpartition(".")[2], found["default"] or ""
            field = Field(found["name"], kind, bool(found["map"]), default, " ".join(comments))
            messages[scopes[-1]].append(field)
        elif value := re.fullmatch(r"(\w+) = \d+;", statement):
            enums[scopes[-1]].append(value[1])
        elif not statement.endswith(";"):
            sys.exit(f"The manual would lack this; write it on one line: {statement}")
        comments = []
    return messages, enums


def settings() -> str:
    messages, enums = read_protos("config.proto", "tenant.proto")

    def row(field: Field) -> tuple[str, str, str]:
        if not field.comment:
            sys.exit(f"The setting {field.name} needs a comment in its .proto file.")
        meaning, _, computed = field.comment.partition("Default: ")
        if field.type in enums:
            meaning = f"One of {code(enums[field.type])}. {meaning}"
        default = computed.removesuffix(".") or (field.default and f"`{field.default}`")
        return f"`{field.name}`", default, meaning.strip().removesuffix(".")

    def section(parent: Field, prefix: str) -> str:
        name = prefix + parent.name + (".NAME" if parent.is_map else "")
        if parent.comment:
            return f"\n## `[{name}]`\n\n{parent.comment}\n"
        fields = messages[parent.type]
        keys = table(
            ("Key", "Default", "Meaning"), (row(key) for key in fields if key.type not in messages)
        )
        inner = (section(each, f"{name}.") for each in fields if each.type in messages)
        return f"\n## `[{name}]`\n{keys}{''.join(inner)}"

    return "".join(section(each, "") for each in sorted(messages["Config"], key=lambda f: f.name))


def metrics() -> str:
    definition = re.compile(r'(Counter|Gauge|Histogram) ?\w*[({]"(bulkhead_\w+)",\s*"(.+?)\.?"')
    rows = {
        (f"`{name}`", folder if folder in ROLES else "several", kind.lower(), meaning)
        for folder in ALLOWED
        for source in [*(ROOT / folder).rglob("*.cc"), *(ROOT / folder).rglob("*.h")]
        for kind, name, meaning in definition.findall(source.read_text())
    }
    return table(("Metric", "Service", "Type", "Meaning"), sorted(rows))


def main(program: str, *options: str) -> int:
    tables = {
        "reference/cli.md": table(("`bulkhead`", "Does"), commands_below(program, [])),
        "reference/rest-api.md": routes(),
        "reference/configuration.md": settings(),
        "operations/monitoring.md": metrics(),
    }
    status = 0
    for name, generated in tables.items():
        page = ROOT / "docs" / name
        text = page.read_text()
        fresh = text[: text.index(MARKER)] + MARKER + generated
        if "--check" not in options:
            page.write_text(fresh)
        elif fresh != text:
            print(f"docs/{name} is out of date; run ./dev docs", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
