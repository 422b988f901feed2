"""Holds a history against the cluster's promises. A pure function: it asks the cluster nothing."""

from itertools import pairwise

LEASE_SECONDS = 15


def violations(history):
    """One sentence for each broken promise."""
    found = list(history.wrong_replies)
    for submission in history.submissions:
        found += _of_job(submission, history)
    for sandbox in sorted({beat.sandbox for beat in history.beats}):
        found += _of_sandbox(sandbox, history.beats_of(sandbox), history.faults)
    for absence in history.absences:
        found += _of_absence(absence, history.calls + history.beats)
    accepted = {submission.job for submission in history.submissions}
    strangers = {answer.job for answer in history.answers} - accepted
    return found + [f"job {job} has a result, but nobody submitted it" for job in sorted(strangers)]


def moves(beats):
    """The pairs of beats that cannot have come from one VM."""
    return [(a, b) for a, b in pairwise(beats) if a.host != b.host or not follows(a, b)]


def follows(earlier, later):
    return later.count - earlier.count in (0, 1)


def _of_job(submission, history):
    job = submission.job
    answers = history.answers_of(job)
    runs = {call.run for call in history.calls_of(job)}
    if len(runs) > 1 or (submission.egress and any(answer.attempts > 1 for answer in answers)):
        yield f"job {job} has egress and ran twice"
    if not any(answer.via == "rest" for answer in answers):
        yield f"job {job} has no result"
        return
    if not any(answer.via == "nats" for answer in answers):
        yield f"the result of job {job} was never published"

    endings = {(each.outcome, each.exit_code, each.attempts, each.finished_at) for each in answers}
    outputs = {each.output_digest for each in answers} - {None}
    if len(endings) > 1 or len(outputs) > 1:
        yield f"job {job} has more than one result"
    result = next(answer for answer in answers if answer.via == "rest")
    yield from _of_result(submission, result, runs, history.faults)
    marks = history.marks.count(job)
    if marks > 1 or (submission.volume and result.outcome == "EXITED" and marks == 0):
        yield f"job {job} has its writes {marks} times in the volume"


def _of_result(submission, result, runs, faults):
    job = submission.job
    lost = submission.egress and result.outcome == "LOST"
    if lost or result.attempts > 1:
        if not any(_may_cost_a_vm(fault, submission.at, result.at) for fault in faults):
            yield f"job {job} lost an attempt, though no host was struck"
    if lost:
        return
    if (result.outcome, result.exit_code) != ("EXITED", 0):
        yield f"job {job} ended as {result.outcome} with code {result.exit_code}"
    elif result.output_bytes != submission.output_bytes:
        yield f"job {job} has {result.output_bytes} of its {submission.output_bytes} bytes"
    elif submission.egress and result.run not in runs:
        yield f"the result of job {job} is from a run that the witness did not see"


def _of_sandbox(sandbox, beats, faults):
    """A fault excuses one move, away from the host that it struck.

    Two live copies take turns at the witness, which looks like a move at every turn.
    """
    if len({beat.process for beat in beats}) > 1:
        yield f"the process in sandbox {sandbox} was started again"
    unspent = list(faults)
    arrived = beats[0].at
    left_off = {}  # By host, the last beat before the sandbox left it.
    for last, first in moves(beats):
        excuses = [
            f for f in unspent if f.host == last.host and _may_cost_a_vm(f, arrived, first.at)
        ]
        if excuses:
            unspent.remove(excuses[0])
        elif first.host in left_off and follows(left_off[first.host], first):
            yield f"sandbox {sandbox} was live in two places: on {last.host} and on {first.host}"
            return
        else:
            yield f"sandbox {sandbox} lost its VM on {last.host}, though that was not struck"
        arrived = first.at
        left_off[last.host] = last


def _of_absence(absence, requests):
    lapsed = absence.start + LEASE_SECONDS
    if any(each.host == absence.host and lapsed < each.at < absence.end for each in requests):
        yield f"a VM on {absence.host} used egress after its lease had lapsed"


def _may_cost_a_vm(fault, since, until):
    return fault.host is not None and fault.start < until and since < fault.end
