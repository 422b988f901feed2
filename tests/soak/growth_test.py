"""The soak's judge must find a planted leak of each kind, and none in a healthy run."""

import random
import unittest

from growth import FEWEST_SAMPLES, KIB, MIB, Measure, trends

ROUNDS = 45

# The level of each, how far it strays from that, and a slow leak for each round.
MEASURES = {
    Measure("worker-1", "memory"): (20 * MIB, MIB, 200 * KIB),
    Measure("worker-1", "descriptors"): (40, 0, 0.1),
    Measure("worker-1", "threads"): (9, 0, 0.1),
    Measure("nats", "memory"): (40 * MIB, 10 * MIB, 2 * MIB),
    Measure("nats", "descriptors"): (15, 7, 1),
    Measure("nats", "threads"): (8, 1, 0.5),
    Measure("nats", "subscriptions"): (30, 0, 0.1),
    Measure("stack", "processes"): (17, 0, 0.1),
    Measure("redis", "keys"): (8, 0, 0.1),
    Measure("redis", "bytes"): (1500, 100, 100),
    Measure("jetstream", "streams"): (18, 0, 0.1),
    Measure("jetstream", "consumers"): (4, 0, 0.1),
    Measure("jetstream", "messages"): (3, 0, 0.1),
    Measure("jetstream", "disk"): (MIB, 4 * MIB, MIB),
    Measure("data", "files"): (30, 0, 0.1),
    Measure("data", "disk"): (600 * MIB, MIB, 200 * KIB),
}


def healthy_run():
    noise = random.Random(1)
    return [
        {
            measure: level + noise.randint(0, stray)
            for measure, (level, stray, _) in MEASURES.items()
        }
        for _ in range(ROUNDS)
    ]


def grown(samples):
    return [trend.measure for trend in trends(samples) if trend.grew]


class Growth(unittest.TestCase):
    def test_noise_is_no_growth(self):
        self.assertEqual(grown(healthy_run()), [])

    def test_a_slow_leak_of_each_kind_is_found_and_named(self):
        for measure, (_, _, leak) in MEASURES.items():
            with self.subTest(str(measure)):
                samples = healthy_run()
                for number, sample in enumerate(samples):
                    sample[measure] += int(number * leak)
                self.assertEqual(grown(samples), [measure])

    def test_what_fills_up_during_the_warm_up_is_no_growth(self):
        samples = healthy_run()
        for number, sample in enumerate(samples[: ROUNDS // 3]):
            for measure in sample:
                sample[measure] *= number / ROUNDS
        self.assertEqual(grown(samples), [])

    def test_one_odd_sample_neither_makes_a_leak_nor_hides_one(self):
        measure = Measure("stack", "processes")
        samples = healthy_run()
        samples[-1][measure] += 100
        self.assertEqual(grown(samples), [])
        for sample in samples[ROUNDS * 2 // 3 :]:
            sample[measure] += 1
        samples[-1][measure] = 0
        self.assertEqual(grown(samples), [measure])

    def test_something_that_first_appears_late_has_grown(self):
        measure = Measure("stack", "zombies")
        samples = healthy_run()
        for sample in samples[ROUNDS * 2 // 3 :]:
            sample[measure] = 1
        self.assertEqual(grown(samples), [measure])

    def test_too_few_samples_are_an_error_and_no_pass(self):
        with self.assertRaises(ValueError):
            trends(healthy_run()[: FEWEST_SAMPLES - 1])


if __name__ == "__main__":
    unittest.main()
