"""A release's command lines still work, and what they write has every key and column it had."""

import json

from support import CommandTest, main
from survey import RELEASES, enter, names_in, run, succeed


class Commands(CommandTest):
    def assert_names_kept(self, path, pinned):
        names = names_in(path)
        if path.suffix == ".json":
            self.assertEqual(set(pinned) - set(names), set(), f"keys gone from {path.name}")
        else:  # scripts may read columns by their number, so new ones come last
            self.assertEqual(names[: len(pinned)], pinned, f"the columns of {path.name}")

    def test_commands_options_keys_and_columns_are_all_still_there(self):
        self.assertTrue(RELEASES)
        for release in RELEASES:
            runs = json.loads((release / "runs.json").read_text())["runs"]
            for number, (line, outputs) in enumerate(runs.items()):
                with self.subTest(release=release.name, line=line):
                    folder = self.folder / release.name / str(number)
                    enter(release, folder)
                    succeed(run(line, folder))
                    for name, pinned in outputs.items():
                        self.assert_names_kept(folder / name, pinned)

    def test_the_options_that_need_ulfm_are_still_known(self):
        for release in RELEASES:
            for line in json.loads((release / "runs.json").read_text())["need_ulfm"]:
                with self.subTest(release=release.name, line=line):
                    option = next(word for word in line.split() if word.startswith("-"))
                    self.assert_refused(run(line, self.folder), option, "ULFM")

    def test_an_unknown_option_is_refused_or_the_runs_would_prove_nothing(self):
        for release in RELEASES:
            enter(release, self.folder)
            runs = json.loads((release / "runs.json").read_text())["runs"]
            for line in {line.split()[0]: line for line in runs}.values():
                with self.subTest(release=release.name, line=line):
                    self.assert_refused(run(f"{line} -ksp_rpcg_absent 1", self.folder), "absent")


main()
