"""What the clients and the witness saw during a run. Times are seconds of one monotonic clock."""

import dataclasses
import json
import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Submission:
    """A job that the cluster acknowledged. `at` is when it was first sent."""

    job: str
    at: float
    via: str
    egress: bool
    output_bytes: int
    volume: bool = False  # Each of its runs leaves a file there.


@dataclass(frozen=True)
class Answer:
    """A finished job, as one REST reply or NATS message gave it."""

    job: str
    at: float
    via: str
    outcome: str
    exit_code: int
    attempts: int
    finished_at: str
    # These are None if the output was left out.
    run: str | None
    output_bytes: int | None
    output_digest: str | None


@dataclass(frozen=True)
class Call:
    """A job's request to the witness. Each run of a job draws its own `run`."""

    job: str
    at: float
    host: str
    run: str


@dataclass(frozen=True)
class Beat:
    """A sandbox's request to the witness. It sends each count until that is answered."""

    sandbox: str
    at: float
    host: str
    process: str
    count: int


@dataclass
class Fault:
    name: str
    start: float
    end: float = math.inf
    host: str | None = None  # Whose VMs it may cost.


@dataclass(frozen=True)
class Absence:
    """A time in which a host could not renew its lease."""

    host: str
    start: float
    end: float


@dataclass
class History:
    """Each list is in the order of time. Any thread may append."""

    submissions: list[Submission] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    beats: list[Beat] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    absences: list[Absence] = field(default_factory=list)
    wrong_replies: list[str] = field(default_factory=list)  # Errors that no outage excuses.
    marks: list[str] = field(default_factory=list)  # The job of each file in the volume.

    def beats_of(self, sandbox):
        return [beat for beat in self.beats if beat.sandbox == sandbox]

    def calls_of(self, job):
        return [call for call in self.calls if call.job == job]

    def answers_of(self, job):
        return [answer for answer in self.answers if answer.job == job]

    def to_json(self):
        return json.dumps(dataclasses.asdict(self), indent=1)
