"""Checks that includes point one way: cli -> roles -> domains -> store -> model -> base."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FOUNDATION = {"base", "model", "schemas"}
LIBRARIES = {"snapshots", "store", "templates", "tracing", "volumes", "warmpool"}
ROLES = {"api", "dispatcher", "gateway", "guest", "worker"}
OUTSIDE = {"bench", "tests"}

# What each folder may include, besides itself.
ALLOWED: dict[str, set[str]] = {
    "schemas": set(),
    "base": set(),
    "model": FOUNDATION,
    "tracing": FOUNDATION,
    "store": FOUNDATION,
    "snapshots": FOUNDATION | {"store"},
    "templates": FOUNDATION | {"store", "snapshots"},
    "volumes": FOUNDATION | {"store", "snapshots", "templates"},
    "warmpool": FOUNDATION | {"store", "snapshots"},
    **{role: FOUNDATION | LIBRARIES for role in ROLES},
    "guest": FOUNDATION,
    "cli": FOUNDATION | LIBRARIES | ROLES,
}
FOLDERS = set(ALLOWED) | OUTSIDE | {".."}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^/">]+)/')


def violations(root: Path) -> Iterator[str]:
    for folder, allowed in sorted(ALLOWED.items()):
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in (".cc", ".h"):
                continue
            for number, line in enumerate(path.read_text().splitlines(), start=1):
                match = INCLUDE.match(line)
                if match and match[1] in FOLDERS - allowed - {folder}:
                    yield f"{path.relative_to(root)}:{number}: {folder}/ may not use {match[1]}/"


def main() -> int:
    found = list(violations(Path(sys.argv[1] if len(sys.argv) > 1 else ".")))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
