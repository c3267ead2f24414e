"""A solve that hangs while its ranks still answer is ended and relaunched. A slow one is not."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from support import BUILD, CommandTest, launch, main

FOR_EVER = 1000
SLOW = 3  # seconds, where a pause gets a warning at 2 and ends the job at 10


class Stalls(CommandTest):
    def job(self, case):
        ranks, place, call, rank, seconds = case
        folder = self.folder / "-".join(map(str, case))
        folder.mkdir()
        mpirun = os.environ.get("RPCG_MPIEXEC", "mpiexec")
        launcher = [BUILD / "bin/rpcg-run", "--mpirun", mpirun, "--silence", 1, "-n", ranks]
        options = (
            f"-pause_in {place} -call {call} -on_rank {rank} -seconds {seconds} -ksp_rtol 1e-10"
            " -ksp_rpcg_segment 5 -ksp_rpcg_restart_file state -ksp_rpcg_restart_seconds 0"
        )
        return launch(
            sys.executable, *launcher, BUILD / "bin/pausing", *options.split(), cwd=folder
        )

    def errors_of_right_jobs(self, cases):
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(self.job, cases))
        for result in results:
            # The solution is 1 at each of 40 by 40 points.
            self.assertEqual((result.returncode, result.stdout), (0, "norm 40.00\n"), result)
        return [result.stderr for result in results]

    def test_a_rank_that_hangs_in_an_operator_is_named_and_the_job_resumes(self):
        cases = [(ranks, "apply", 50, rank, FOR_EVER) for ranks, rank in [(3, 2), (2, 0), (1, 0)]]
        for (ranks, *_, rank, _), errors in zip(
            cases, self.errors_of_right_jobs(cases), strict=True
        ):
            self.assertRegex(errors, "(?s)warning: a solve.*ending the job.*relaunch 1.*resuming")
            if ranks > 1:
                self.assertRegex(errors, rf"only rank {rank} on \S+ is in an operator")

    def test_slow_set_up_and_output_are_no_failure(self):
        places = [("setup", 1), ("apply", 1), ("monitor", 20), ("end", 1)]
        cases = [(2, place, call, 1, SLOW) for place, call in places]
        self.assertEqual(self.errors_of_right_jobs(cases), [""] * len(cases))

    def test_an_operator_that_pauses_once_goes_on(self):
        (errors,) = self.errors_of_right_jobs([(2, "apply", 50, 1, SLOW + 1)])
        self.assertNotIn("ending the job", errors)


if __name__ == "__main__":
    main()
