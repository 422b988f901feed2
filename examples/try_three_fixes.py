"""Forks a sandbox to try three fixes side by side, and keeps the copy that passes the most tests.

Needs `pip install e2b-code-interpreter` and `source DIR/env`.
"""

from concurrent.futures import ThreadPoolExecutor

from e2b_code_interpreter import Sandbox

PROJECT = """
def median(values):
    return values[len(values) // 2]

def passed():
    cases = [([1, 2, 3], 2), ([3, 1, 2], 2), ([4, 1, 3, 2], 2.5), ([1, 2, 9], 2)]
    return sum(median(values) == wanted for values, wanted in cases)
"""
# An agent would ask its model for these.
FIXES = {
    "sort first": "def median(v): return sorted(v)[len(v) // 2]",
    "take the mean": "def median(v): return sum(v) / len(v)",
    "average two": "def median(v): s, m = sorted(v), len(v) // 2; return (s[m] + s[~m]) / 2",
}


def score(sandbox: Sandbox, fix: str) -> int:
    execution = sandbox.run_code(f"{fix}\npassed()")
    return 0 if execution.error else int(execution.text)


with Sandbox.create("data") as original:
    original.run_code(PROJECT)
    print(f"as it was: {score(original, '')} of 4")
    forks = dict(zip(FIXES, original.fork(count=3), strict=True))  # Each has `passed` already.

with ThreadPoolExecutor() as pool:
    scores = dict(zip(FIXES, pool.map(score, forks.values(), FIXES.values()), strict=True))
best = max(scores, key=lambda name: scores[name])
for name, fork in forks.items():
    print(f"{name}: {scores[name]} of 4")
    if name != best:
        fork.kill()
print(f"kept {best!r} in sandbox {forks[best].sandbox_id}")
