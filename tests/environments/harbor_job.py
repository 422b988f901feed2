"""Runs Harbor's command on three tasks, with its oracle, and prints the rewards of five trials."""

import json
import os
import subprocess
import sys
from pathlib import Path

# Each has its Dockerfile, its solution, and what the verifier checks.
TASKS = {
    "files": (
        "WORKDIR /app\nCOPY words.txt .\nRUN chmod 600 words.txt",
        "sort words.txt >sorted.txt",
        '[ "$(xargs </app/sorted.txt)" = "fig plum" ]',
    ),
    "path": (
        'RUN mkdir /opt/kit && ln -s /bin/echo /opt/kit/plum\nENV PATH="/opt/kit:${PATH}"',
        "plum found >/tmp/said",
        "grep -qx found /tmp/said",
    ),
    "storage": (
        "WORKDIR /data",
        "truncate -s 9G big",
        '[ -e /data/big ] && [ "$(df -m --output=avail /data | tail -1)" -gt 9500 ]',
    ),
}

for name, (steps, solution, check) in TASKS.items():
    files = {
        "instruction.md": f"Do {name}.",
        "task.toml": "[environment]\ncpus = 1\nmemory_mb = 512\nstorage_mb = 10240\n",
        "environment/Dockerfile": f"FROM e2bdev/base\n{steps}\n",
        "environment/words.txt": "plum\nfig\n",
        # Long enough for the others to be refused, however often the SDK tries by itself.
        "solution/solve.sh": f"#!/bin/bash\n{solution}\nsleep 50\n",
        "tests/test.sh": f"#!/bin/bash\n{check}\necho $((!$?)) >/logs/verifier/reward.txt\n",
    }
    for path, text in files.items():
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(name, path).write_text(text)

trials = [{"path": name} for name in ("files", "path", "storage", "files", "path")]
Path("job.json").write_text(json.dumps({"tasks": trials}))
os.environ |= {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
harbor = Path(sys.executable).with_name("harbor")
options = ["-c", "job.json", "-e", "e2b", "-a", "oracle", "-n", "5"]
subprocess.run([harbor, "run", *options], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)

results = [json.loads(path.read_text()) for path in Path("jobs").glob("*/*/result.json")]
print([each["exception_info"] or each["verifier_result"]["rewards"]["reward"] for each in results])
