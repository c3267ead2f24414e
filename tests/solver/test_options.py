"""The solver's options, report, monitor and trace, as the command shows them."""

import csv
import json
import re

import support

BAD_VALUES = [
    ("mode", "fast", "needs auto, immediate, partial, replicate or none, not 'fast'"),
    ("detector", "oracle", "choose from scaled, chen, gap_alpha"),
    ("inject_rate", "0,02", "needs a number, not '0,02'"),
    ("inject_rate", "nan", "-ksp_rpcg_inject_rate: the injection rate must be from 0 to 1"),
    ("segment", "2.5", "needs a whole number"),
    ("segment", "", "-ksp_rpcg_segment needs a whole number"),
    ("keep_double", "perhaps", "-ksp_rpcg_keep_double needs true or false, not 'perhaps'"),
    ("costs", "3,3", "three numbers C,R,V"),
    ("inject_bits", "40-70", "within 0-63"),
    ("inject_targets", "x,q", "unknown fault target 'q'"),
    ("inject_at", "3:x:4", "ITER:TARGET:INDEX:BIT"),
    ("inject_at", "0:x:4:1", "iterations count from 1"),
    ("inject_bits", "3-4-5", "needs a range LO-HI"),
    ("inject_rank", "1", "the rank must be from 0 to 0"),
    ("inject_stuck", "2", "a bit sticks at 0 or at 1"),
    ("inject_stuck", "1,", "-ksp_rpcg_inject_stuck needs 0 or 1"),
    ("inject_burst", "3,0", "in at least 1 iteration"),
    ("inject_weibull", "nan", "the shape must be from 0.1 to 10"),
    ("inject_damage", "0x0", "a mask of 1 to 64 bits"),
    ("inject_damage", "0x10000000000000000", "a mask of 1 to 64 bits"),
    ("inject_block", "8,0", "at least 1 apart"),
    ("inject_trigger", "65", "a trigger has 1 to 64 bits"),
    ("inject_effect", "no_such_function", "needs the name of a loaded function"),
    ("inject_false_alarms", "1", "at least 0 and below 1"),
    ("inject_replay", "absent.csv", "absent.csv: cannot replay"),
    ("profile", "absent.json", "absent.json"),
]


class Options(support.CommandTest):
    def test_a_bad_value_is_refused_by_name(self):
        for name, value, phrase in BAD_VALUES:
            with self.subTest(name=name, value=value):
                result = support.rpcg("solve", "poisson2d:4", f"-ksp_rpcg_{name}", value)
                self.assert_refused(result, phrase)

    def test_values_may_be_spelt_in_many_ways(self):
        report = self.folder / "report.json"
        spellings = {
            "mode": ("Partial", "partial"),
            "segment": ("12.0", 12),
            "latency": ("0x10", 16),
            "max_checkpoints": ("+3", 3),
            "threshold": (" .5E-6", 5e-7),
            "costs": ("1, 2, 3", [1, 2, 3]),
            "spare_copy": ("ON", True),
            "repair_between_solves": ("no", False),
            "keep_double": ("1", True),
        }
        words = [w for name, (text, _) in spellings.items() for w in (f"-ksp_rpcg_{name}", text)]
        result = support.rpcg("solve", "poisson2d:4", "-ksp_rpcg_report", report, *words)
        self.assertEqual(result.returncode, 0, result.stderr)
        options = json.loads(report.read_text())["options"]
        for name, (_, value) in spellings.items():
            self.assertEqual(options[name], value, name)

    def test_help_shows_current_values(self):
        program = support.BUILD / "bin/linked"
        result = support.launch(program, "-help", "-ksp_rpcg_inject_bits", "3-9")
        lines = dict(re.findall(r"^  -ksp_rpcg_(\w+):? <(.*?)>", result.stdout, re.MULTILINE))
        self.assertIn("x,r,p,z,spmv_out", lines["inject_targets"])
        self.assertIn("0-63", lines["inject_bits"])
        self.assertIn("0.05", lines["inject_rate"])  # which the program has set
        self.assertIn("TRUE", lines["repair_between_solves"])
        self.assertIn("timed", lines["costs"])

    def test_the_report_the_trace_and_the_monitor_tell_the_same_story(self):
        report, trace = self.folder / "café.json", self.folder / "trace.csv"
        result = support.rpcg(
            *("solve", "poisson2d:30", "-ksp_rpcg_monitor", "-ksp_rpcg_segment", "1e1"),
            *("-ksp_rpcg_mode", "partial"),
            *("-ksp_rpcg_inject_at", " 15:X:7:52, 33:r:800:55", "-ksp_rpcg_inject_seed", 2**40),
            *("-ksp_rpcg_mode", "partial", "-ksp_rpcg_report", report, "-ksp_rpcg_trace", trace),
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        facts = json.loads(report.read_text())
        with trace.open() as lines:
            events = list(csv.DictReader(lines))
        kinds = [event["event"] for event in events]

        faults = [event["detail"] for event in events if event["event"] == "fault"]
        self.assertEqual(faults, ["15:x:7:52", "33:r:800:55"])
        self.assertEqual(facts["options"]["inject_at"], faults)
        self.assertEqual(facts["seed"], 2**40)
        self.assertEqual(facts["executed_iterations"], facts["iterations"] + 40)
        self.assertEqual(kinds.count("iteration"), facts["executed_iterations"])
        self.assertEqual([(p["mode"], p["segment"]) for p in facts["plans"]], [("partial", 10)])
        for kind, key in (
            ("fault", "faults_injected"),
            ("alarm", "alarms"),
            ("rollback", "rollbacks"),
        ):
            self.assertEqual((facts[key], kinds.count(kind)), (2, 2))
            self.assertEqual(result.stdout.count(f" rpcg {kind} "), 2)


if __name__ == "__main__":
    support.main()
