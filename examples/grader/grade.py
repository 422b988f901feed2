"""Grades a model's samples against each problem's test cases, and reports pass@k.

    pip install ./sdk/python
    python examples/grader/grade.py examples/grader/{problems,samples}.jsonl -k 1,2

A problem is {"id", "cases": [{"stdin", "expectedStdout"}]}. A sample is {"problem", "code"}, with
a "language" unless it is Python.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from math import comb
from pathlib import Path
from statistics import fmean
from typing import Any

from bulkhead import Bulkhead, BulkheadError, JobSpec


def pass_at(k: int, verdicts: Counter[str]) -> float:
    """The chance that one of k samples passes: the unbiased estimate of Chen et al., 2021."""
    samples = verdicts.total()
    return 1 - comb(samples - verdicts["ACCEPTED"], k) / comb(samples, k)


def read_lines(path: Path, *fields: str) -> list[dict[str, Any]]:
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        try:
            rows += [json.loads(line.decode("utf-8-sig"))] if line.strip() else []
        except ValueError as error:
            sys.exit(f"{path}, line {number}, is not JSON in UTF-8: {error}")
        if rows and not (isinstance(rows[-1], dict) and rows[-1].keys() >= set(fields)):
            sys.exit(f"{path}, line {number}, needs {' and '.join(fields)}")
    return rows or sys.exit(f"{path} is empty")


def grade(problems: Path, samples: Path, timeout_ms: int) -> dict[str, Counter[str]]:
    cases = {problem["id"]: problem["cases"] for problem in read_lines(problems, "id", "cases")}
    attempts = read_lines(samples, "problem", "code")
    if unknown := {each["problem"] for each in attempts if not cases.get(each["problem"])}:
        sys.exit(f"{problems} has no cases for {', '.join(map(repr, unknown))}")
    specs = [
        JobSpec(
            code=each["code"], language=each.get("language", "python"), cases=cases[each["problem"]]
        )
        for each in attempts
    ]
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    results = Bulkhead().map(specs, stop_at_first_failure=True, timeout_ms=timeout_ms)
    for attempt, result in zip(attempts, results, strict=True):
        if not result.verdict:  # That is no fault of the sample's, so it must not count as one.
            sys.exit(f"a sample of {attempt['problem']} was not graded: {result.error}")
        verdicts[attempt["problem"]][result.verdict] += 1
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description="Reports pass@k.")
    parser.add_argument("problems", type=Path)
    parser.add_argument("samples", type=Path)
    parser.add_argument("-k", type=lambda text: [int(k) for k in text.split(",")], default=[1])
    parser.add_argument("--timeout-ms", type=int, default=10_000, help="for each case")
    options = parser.parse_args()
    try:
        verdicts = grade(options.problems, options.samples, options.timeout_ms)
    except (BulkheadError, OSError) as error:
        sys.exit(str(error))
    for problem, counts in verdicts.items():
        print(f"{problem}:", ", ".join(f"{count} {name}" for name, count in counts.items()))
    for k in options.k:
        if not all(0 < k <= counts.total() for counts in verdicts.values()):
            sys.exit(f"pass@{k} takes at least {k} samples of each problem")
        print(f"pass@{k} {fmean(pass_at(k, counts) for counts in verdicts.values()):.3f}")


if __name__ == "__main__":
    main()
