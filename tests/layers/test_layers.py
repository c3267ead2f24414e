"""The sources keep to the layers that docs/architecture.md lists."""

import graphlib
import re
import subprocess
import unittest

from support import BUILD, ROOT, main

LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
LIBRARY = LAYERS[LAYERS.index("kernels") : LAYERS.index("problems")]


def sources(*layers):
    for layer in layers:
        yield from (ROOT / "src" / layer).rglob("*.[chi]*")


def includes(*layers):
    for source in sources(*layers):
        for header in re.findall(r'^#include "(\w+/.+)"', source.read_text(), re.M):
            yield source.name, header


def layers_that_mention(pattern, layers):
    return {
        layer
        for layer in layers
        if any(re.search(pattern, source.read_text()) for source in sources(layer))
    }


def symbols(files, option):
    """Pairs of a source and a name that it defines, or uses."""
    objects = {
        str(compiled): ROOT / compiled.relative_to(folder).with_suffix("")
        for folder in BUILD.glob("CMakeFiles/rpcg_*.dir")
        for compiled in folder.glob("src/**/*.c.o")
    }
    current = [name for name, source in objects.items() if source in files]
    command = ["nm", "--extern-only", "--portability", "--print-file-name", option, *current]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [(objects[name], symbol) for name, symbol in re.findall(r"^(.*): (\S+)", output, re.M)]


class Layers(unittest.TestCase):
    def test_the_page_lists_every_folder(self):
        self.assertCountEqual(LAYERS, [folder.name for folder in (ROOT / "src").iterdir()])

    def test_a_folder_uses_only_those_above_it(self):
        for place, layer in enumerate(LAYERS):
            for source, header in includes(layer):
                self.assertIn(header.split("/")[0], LAYERS[: place + 1], source)

    def test_the_command_uses_the_library_through_its_public_headers(self):
        for source, header in includes(*LAYERS[LAYERS.index("problems") :]):
            self.assertNotIn(header.split("/")[0], LIBRARY, source)

    def test_only_the_glue_and_the_readers_of_inner_solvers_see_inside_a_ksp(self):
        inner = sources(*(layer for layer in LAYERS if layer != "ksp"))
        readers = {source.name for source in inner if "kspimpl" in source.read_text()}
        self.assertEqual(readers, {"pc_parts.c", "pc_digest.c", "source.c"})

    def test_only_solve_sees_inside_a_solve(self):
        self.assertEqual(layers_that_mention("solve/steps.h", LAYERS), {"solve"})

    def test_only_the_fused_back_ends_and_their_operators_take_a_vectors_array(self):
        fast = ("kernels", "packed", "factor", "multigrid")
        others = sources(*(layer for layer in LIBRARY if layer not in fast))
        takers = {source.name for source in others if "VecGetArray" in source.read_text()}
        self.assertEqual(takers, {"host.c", "cuda.c"})

    def test_each_part_of_a_solve_is_changed_only_by_its_owner(self):
        steps = (ROOT / "src/solve/steps.h").read_text()
        owners = re.findall(r"^  \w+ (\w+); +/\* (\w+\.c)", steps, re.M)
        self.assertIn(("refinement", "search.c"), owners)
        uses = [(rf"&solve->{p}\b|solve->{p}(\.| [-+|]?= )", {file}) for p, file in owners]
        uses += [(r"scalars(\.|->)reason = |= &\S*scalars\.reason", set())]
        uses += [(r"audit_repair|changes_take_up|checkpoints_mend", {"repair.c"})]
        uses += [(r"scaling(\.|->)", {"scaling.c"})]
        texts = {file.name: file.read_text() for file in (ROOT / "src/solve").glob("*.c")}
        for pattern, allowed in uses:
            found = {name for name, text in texts.items() if re.search(pattern, text)}
            self.assertLessEqual(found, allowed, pattern)

    def test_survival_reaches_a_solve_only_through_the_hand_over(self):
        used = {header for _, header in includes("survive") if re.match("ksp/|solve/", header)}
        self.assertEqual(used, {"ksp/hand_over.h"})

    def test_no_files_call_each_other_in_a_circle(self):
        files = {source for source in sources(*LAYERS) if source.suffix == ".c"}
        homes = {name: file for file, name in symbols(files, "--defined-only")}
        self.assertEqual(set(homes.values()), files)
        calls = {file: set() for file in files}
        for file, name in symbols(files, "--undefined-only"):
            if name in homes:
                calls[file].add(homes[name])
        self.assertTrue(calls[ROOT / "src/solve/solve.c"])
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError as error:
            self.fail(" -> ".join(str(file.relative_to(ROOT)) for file in error.args[1]))

    def assert_no_circle_of_includes(self, layers, part_of):
        """`part_of` names the part that a path below src/ belongs to."""
        uses = {}
        for source in sources(*layers):
            own = part_of(str(source.relative_to(ROOT / "src")))
            headers = re.findall(r'^#include "(.+)"', source.read_text(), re.M)
            uses.setdefault(own, set()).update(set(map(part_of, headers)) - {own})
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            self.fail(" -> ".join(error.args[1]))

    def test_no_files_of_the_studies_include_each_other_in_a_circle(self):
        self.assert_no_circle_of_includes(["study"], lambda path: path[: -len(".c")])

    def test_no_subfolders_of_the_command_include_each_other_in_a_circle(self):
        command = LAYERS[LAYERS.index("problems") :]
        self.assert_no_circle_of_includes(command, lambda path: re.match(r"\w+/\w+|.*", path)[0])


if __name__ == "__main__":
    main()
