"""Judges whether anything grew, from samples that were taken at quiet points.

A sample maps each Measure to a number. The first third of the samples is the warm-up. Of the rest,
the median of the last third is held against that of the first, so no single reading decides.
"""

from statistics import median
from typing import NamedTuple

KIB = 1 << 10
MIB = 1 << 20
FEWEST_SAMPLES = 6


class Measure(NamedTuple):
    subject: str
    kind: str

    def __str__(self):
        return f"{self.subject} {self.kind}"


# What each may gain without a leak. A count that is not here may gain nothing.
_SLACK_BY_KIND = {
    "memory": 2 * MIB,  # An allocator keeps what was freed below a block that is in use.
    "disk": 2 * MIB,
}
_SLACK = {
    # Go's heap swings between collections, and its runtime never ends a thread.
    Measure("nats", "memory"): 16 * MIB,
    Measure("nats", "threads"): 3,
    Measure("nats", "descriptors"): 8,  # It closes idle files, and opens them again.
    Measure("jetstream", "disk"): 8 * MIB,  # An overwritten record stays in its block.
    Measure("redis", "bytes"): 1 * KIB,
}


class Trend(NamedTuple):
    measure: Measure
    early: float
    late: float
    slack: float

    @property
    def grew(self):
        return self.late - self.early > self.slack


def trends(samples):
    """One for each measure. A sample that lacks a measure counts as having none of it."""
    if len(samples) < FEWEST_SAMPLES:
        raise ValueError(f"{len(samples)} samples show no trend; it takes {FEWEST_SAMPLES}")
    warm = samples[len(samples) // 3 :]
    third = max(2, len(warm) // 3)
    return [
        Trend(
            measure,
            early=median(sample.get(measure, 0) for sample in warm[:third]),
            late=median(sample.get(measure, 0) for sample in warm[-third:]),
            slack=_SLACK.get(measure, _SLACK_BY_KIND.get(measure.kind, 0)),
        )
        for measure in sorted({measure for sample in warm for measure in sample})
    ]
