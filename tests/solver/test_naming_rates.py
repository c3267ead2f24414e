"""How often a failing rank of four is named by its tenth alarm, and how often a sound one is."""

import unittest

import support


def score(*options):
    result = support.launch(
        support.BUILD / "bin/suspects", "diffusion2d:24", *options, ranks=4, timeout=280
    )
    header, row = (line.split()[1:] for line in result.stdout.splitlines())
    return dict(zip(header, map(int, row), strict=True))


class NamingRates(unittest.TestCase):
    def test_faults_on_one_rank_name_it(self):
        counts = score()
        self.assertGreaterEqual(counts["named_right"], 95, counts)
        self.assertEqual(counts["named_wrong"], 0, counts)

    def test_faults_on_all_ranks_name_none(self):
        counts = score("-everywhere", "-alarms", 20)
        self.assertGreater(counts["traced"], 1000, counts)
        self.assertLessEqual(counts["named_wrong"], 1, counts)


if __name__ == "__main__":
    support.main()
