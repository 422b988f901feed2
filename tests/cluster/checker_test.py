"""The checker passes good histories, and reports each kind of bad one."""

import unittest
from dataclasses import replace

from checker import violations
from history import Absence, Answer, Beat, Call, Fault, History, Submission

PLAIN = Submission("j", at=1, via="rest", egress=False, output_bytes=9)
WITH_EGRESS = replace(PLAIN, egress=True)
READ = Answer("j", 5, "rest", "EXITED", 0, 1, "noon", run="r1", output_bytes=9, output_digest="d")
PUBLISHED = replace(READ, via="nats")
CALL = Call("j", at=2, host="a", run="r1")
CRASH = Fault("crash", start=2.5, end=4, host="a")
FREEZE = Fault("freeze", start=2.5, end=30, host="a")
ABSENCE = Absence("a", start=2.5, end=30)


def answered(**changes):
    return [replace(READ, **changes), replace(PUBLISHED, **changes)]


def beats(text):
    """One a second from time 1, each written as its host and its count."""
    return [Beat("s", at, word[0], "p", int(word[1:])) for at, word in enumerate(text.split(), 1)]


class CheckerTest(unittest.TestCase):
    def passes(self, *history, **more):
        self.assertEqual(violations(History(*history, **more)), [])

    def reports(self, phrase, *history, **more):
        found = violations(History(*history, **more))
        self.assertEqual(len(found), 1, found)
        self.assertIn(phrase, found[0])


class Results(CheckerTest):
    def test_may_be_published_again_and_without_output(self):
        bare = replace(PUBLISHED, run=None, output_bytes=None, output_digest=None)
        self.passes([PLAIN], [bare, READ, PUBLISHED, PUBLISHED])

    def test_must_be_recorded(self):
        self.reports("no result", [PLAIN], [])
        self.reports("no result", [PLAIN], [PUBLISHED])

    def test_must_be_published(self):
        self.reports("never published", [PLAIN], [READ])

    def test_have_their_writes_once(self):
        writer = [replace(PLAIN, volume=True)]
        self.passes(writer, answered(), marks=["j"])
        self.reports("0 times", writer, answered())
        self.reports("2 times", writer, answered(), marks=["j", "j"])

    def test_must_agree(self):
        for change in ({"output_digest": "e"}, {"finished_at": "one"}, {"outcome": "LOST"}):
            self.reports("more than one", [PLAIN], [READ, replace(PUBLISHED, **change)])
            self.reports("more than one", [PLAIN], [READ, PUBLISHED, replace(READ, **change)])

    def test_must_be_whole_and_successful(self):
        self.reports("4 of its 9 bytes", [PLAIN], answered(output_bytes=4))
        self.reports("code 1", [PLAIN], answered(exit_code=1))
        self.reports("TIMED_OUT", [PLAIN], answered(outcome="TIMED_OUT"))

    def test_must_have_a_job(self):
        self.reports("nobody submitted", [], [PUBLISHED])

    def test_must_not_be_refused(self):
        self.reports("404", wrong_replies=["GET /v1/jobs/j: 404"])


class Attempts(CheckerTest):
    def test_a_crash_reruns_a_plain_job_and_loses_one_with_egress(self):
        self.passes([PLAIN], answered(attempts=2), faults=[CRASH])
        self.passes([WITH_EGRESS], answered(outcome="LOST"), [CALL], faults=[CRASH])

    def test_a_plain_job_is_never_lost(self):
        self.reports("LOST", [PLAIN], answered(outcome="LOST"), faults=[CRASH])

    def test_only_a_fault_of_a_host_at_the_time_costs_one(self):
        for fault in (replace(CRASH, host=None), replace(CRASH, start=6, end=7)):
            self.reports("lost an attempt", [PLAIN], answered(attempts=2), faults=[fault])
            self.reports("lost an attempt", [WITH_EGRESS], answered(outcome="LOST"), faults=[fault])

    def test_a_job_with_egress_may_call_often_but_runs_once(self):
        self.passes([WITH_EGRESS], answered(), [CALL, CALL])
        self.reports("ran twice", [WITH_EGRESS], answered(), [CALL, replace(CALL, run="r2")])
        self.reports("ran twice", [WITH_EGRESS], answered(attempts=2), [CALL], faults=[CRASH])

    def test_the_witness_saw_the_run_that_was_recorded(self):
        self.reports("did not see", [WITH_EGRESS], answered(run="r2"), [CALL])


class Sandboxes(CheckerTest):
    def test_may_repeat_a_count(self):
        self.passes(beats=beats("a1 a2 a2 a3"))

    def test_come_back_anywhere_after_a_crash(self):
        self.passes(beats=beats("a7 a8 b3 b4"), faults=[CRASH])
        self.passes(beats=beats("a7 a8 a3 a4"), faults=[CRASH])

    def test_may_return_when_the_next_host_is_struck(self):
        second = Fault("drain", start=4.5, end=6, host="b")
        self.passes(beats=beats("a7 a8 b8 b9 a9"), faults=[CRASH, second])

    def test_are_not_live_on_a_worker_that_wakes(self):
        self.reports("two places", beats=beats("a7 a8 b3 b4 a9 b5"), faults=[FREEZE])

    def test_are_not_live_twice_on_one_host(self):
        self.reports("two places", beats=beats("a7 a8 a3 a9 a4"), faults=[CRASH])

    def test_keep_their_vm_unless_their_host_is_struck(self):
        self.reports("lost its VM", beats=beats("a7 a8 a3"))
        self.reports("lost its VM", beats=beats("b7 b8 a3"), faults=[CRASH])

    def test_keep_their_process(self):
        self.reports("started again", beats=[*beats("a1"), Beat("s", 2, "a", "q", 1)])


class Leases(CheckerTest):
    def test_egress_may_go_on_until_one_lapses_and_elsewhere(self):
        calls = [replace(CALL, at=17), replace(CALL, at=20, host="b"), replace(CALL, at=31)]
        self.passes(calls=calls, absences=[ABSENCE])

    def test_egress_ends_with_one(self):
        self.reports("had lapsed", calls=[replace(CALL, at=18)], absences=[ABSENCE])
        self.reports("had lapsed", beats=[Beat("s", 18, "a", "p", 1)], absences=[ABSENCE])


if __name__ == "__main__":
    unittest.main()
