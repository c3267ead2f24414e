"""The warning that names a failing rank, and its retirement."""

import json
import os
import socket

import support

FAILING = 1
SOLVE = (
    *("solve", "diffusion2d:48", "-ksp_rpcg_costs", "1,1,1.5", "-ksp_rpcg_retire_suspect"),
    *("-ksp_rpcg_inject_rate", 0.1, "-ksp_rpcg_inject_bits", "45-52"),
    *("-ksp_rpcg_inject_rank", FAILING),
)


class Suspects(support.CommandTest):
    def named(self, *launch, options=()):
        """Returns the one warning, and the report of a solve that converged."""
        path = self.folder / "report.json"
        mpiexec = os.environ.get("RPCG_MPIEXEC", "mpiexec")
        words = (*launch, support.COMMAND, *SOLVE, *options, "-report", path)
        # PETSc and Open MPI do not free all that a death interrupts.
        result = support.launch(mpiexec, *words, env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.assertEqual(result.returncode, 0, result.stderr)
        warnings = [line for line in result.stderr.splitlines() if "failing hardware" in line]
        self.assertEqual(len(warnings), 1, result.stderr)
        report = json.loads(path.read_text())
        self.assertEqual((report["converged"], report["suspect_rank"]), (True, FAILING))
        (entry,) = (entry for entry in report["alarms_by_rank"] if entry["rank"] == FAILING)
        self.assertIn(entry["core"], os.sched_getaffinity(0))
        self.assertEqual(entry["host"].split(".")[0], socket.gethostname().split(".")[0])
        self.assertRegex(warnings[0], rf"rank {FAILING} .* host {entry['host']}, core \d")
        return warnings[0], report

    def test_without_a_spare_the_rank_is_named_once_and_stays(self):
        warning, report = self.named("-n", 3)
        self.assertIn("it stays", warning)
        self.assertEqual(report["process_failures"], 0)
        self.assertGreater(report["alarms"], 12)

    def test_a_spare_takes_its_place_and_the_alarms_stop(self):
        if "built with another" in support.rpcg("solve", "poisson2d:2", "-spares", 0).stderr:
            self.skipTest("this MPI has no ULFM")
        warning, report = self.named("-n", 4, "--with-ft", "ulfm", options=("-spares", 1))
        self.assertIn("retiring it", warning)
        self.assertEqual((report["process_failures"], report["ranks"]), (1, 3))
        self.assertLessEqual(report["alarms"], 12)


if __name__ == "__main__":
    support.main()
