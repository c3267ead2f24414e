"""The files that a release wrote open whole."""

import json
import shutil

from support import CommandTest, main
from survey import RELEASES, enter, plot, read_rows, run, succeed

COUNTS = ("executed_iterations", "faults_injected", "alarms", "rollbacks")


def read_vector(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("%")]
    return [float(line) for line in lines[1:]]


class Files(CommandTest):
    def releases(self):
        """Each release's runs.json, with self.folder holding a copy of its files."""
        self.assertTrue(RELEASES)
        for release in RELEASES:
            shutil.rmtree(self.folder)
            enter(release, self.folder)
            yield json.loads((release / "runs.json").read_text())

    def load(self, name):
        return json.loads((self.folder / name).read_text())

    def report_of(self, line, status=0):
        return self.report(*line.split(), status=status, cwd=self.folder)

    def test_a_restart_file_gives_back_its_x_and_its_counts(self):
        for pinned in self.releases():
            saved = self.load("restart.json")
            line = f"{pinned['stored']['restart']} -ksp_rpcg_resume -solution x.mtx"
            report = self.report_of(f"{line} -ksp_max_it {saved['iterations']}", status=1)
            self.assertEqual(report["resumed_from_iteration"], saved["iterations"])
            for count in COUNTS:
                self.assertGreater(saved[count], 0)
                self.assertEqual(report[count], saved[count], count)
            vectors = (read_vector(self.folder / name) for name in ("x.mtx", "restart_x.mtx"))
            self.assertEqual(*vectors)  # copied, not computed

    def test_a_restart_file_carries_the_recurrence_on(self):
        for pinned in self.releases():
            report = self.report_of(f"{pinned['stored']['restart']} -ksp_rpcg_resume")
            self.assertEqual(report["resumed_from_iteration"], 3)
            self.assertLess(report["true_relative_residual"], 1e-8)
            # b lies in 6 eigenspaces, so CG ends then, unless it has lost r, p or a scalar.
            self.assertEqual((report["iterations"], report["restarts"]), (6, 0))

    def test_a_profile_gives_the_plan_that_it_gave(self):
        for pinned in self.releases():
            then, now = self.load("plan.json"), self.report_of(pinned["stored"]["profile"])
            profile = self.load("profile.json")
            for key in "recall", "latency", "false_alarm", "detected_share", "masked_share":
                self.assertEqual(now[key], profile[key], key)
            for mode in "partial", "replicate":  # the first rests on the profile's latencies
                self.assertAlmostEqual(now[mode]["slowdown"], then[mode]["slowdown"], places=9)

    def test_a_campaign_goes_on_and_keeps_its_trials(self):
        for pinned in self.releases():
            table = self.folder / "campaign" / "trials.csv"
            rows, then = read_rows(table), self.load("campaign/summary.json")
            shutil.copy(self.folder / "springs8.mtx", self.folder / "another.mtx")
            line = pinned["stored"]["campaign"].format(matrices="diagonal.mtx another.mtx")
            succeed(run(f"{line} -trials 7", self.folder))

            self.assertEqual(read_rows(table)[: len(rows)], rows)
            added = [(row["matrix"], int(row["trial"])) for row in read_rows(table)[len(rows) :]]
            wanted = [("diagonal", 5), ("diagonal", 6), *(("another", n) for n in range(7))]
            self.assertCountEqual(added, wanted)
            now = self.load("campaign/summary.json")["matrices"]["springs8"]["detectors"]
            for name, counts in then["matrices"]["springs8"]["detectors"].items():
                for key in "trials", "detected", "harmful", "wrong", "latencies", "verifications":
                    self.assertEqual(now[name][key], counts[key], f"{name}.{key}")

    def test_tables_and_traces_give_every_picture(self):
        for pinned in self.releases():
            for name, pictures in pinned["pictures"].items():
                drawn = plot(self.folder / name, self.folder / f"{name}_pictures")
                self.assertEqual(set(pictures) - set(drawn), set())


main()
