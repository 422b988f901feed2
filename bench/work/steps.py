"""An agent's usual steps. Prints the seconds that each took, as JSON.

It runs in an empty folder but for `wheels/`, with the programs of the base template.
"""

import json
import subprocess
import time
from pathlib import Path

MODULES = 40
TESTS_EACH = 25

STEPS = {
    "Install wheels with pip": "pip install -q --no-index --target site wheels/*.whl",
    "A pytest run": "PYTHONPATH=site python3 -m pytest -q -p no:cacheprovider tests",
    "git add and commit": (
        "git init -q && git add site tests"
        " && git -c user.name=A -c user.email=a@example.com commit -qm first"
    ),
    "tar and gzip": "tar czf site.tar.gz site",
    "A Python loop": "python3 -c 'print(sum(n * n % 7 for n in range(5_000_000)))'",
    "A Node loop": (
        "node -e 'let s = 0; for (let n = 0; n < 2e8; n++) s = (s + n) % 7; console.log(s)'"
    ),
    "Start 200 processes": "for n in $(seq 200); do /bin/true; done",
}


def write_tests() -> None:
    Path("tests").mkdir()
    for module in range(MODULES):
        cases = [
            f"def test_{n}():\n    assert sorted(range({n}, 0, -1)) == list(range(1, {n} + 1))\n"
            for n in range(TESTS_EACH)
        ]
        Path(f"tests/test_{module}.py").write_text("\n".join(cases))


def seconds_for(command: str) -> float:
    start = time.monotonic()
    subprocess.run(["bash", "-c", command], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


write_tests()
print(json.dumps([[name, seconds_for(command)] for name, command in STEPS.items()]))
