"""Programs that were written or compiled for a release work with today's headers and library."""

import os
import re
from pathlib import Path

from support import BUILD, ROOT, CommandTest, launch, main
from survey import RELEASES, succeed, symbols


def holds(condition):
    return f'_Static_assert({condition}, "no longer true: {condition}");'


def enum_checks(body):
    """Declares the enumerators again as old_NAME, and compares their values."""
    names = [item.split("=")[0].strip() for item in body.split(",") if item.strip()]
    yield "enum {" + re.sub(r"\bRPCG_", "old_RPCG_", body) + "};"
    yield from (holds(f"(int){name} == (int)old_{name}") for name in names)


def struct_checks(body, name):
    """Declares the struct again as old_NAME, and compares each field's place and type."""
    yield f"typedef struct {{{body}}} old_{name};"
    bare = re.sub(r"\[.*?\]", "", re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", body, flags=re.DOTALL))
    for field in re.findall(r"(\w+)\s*[,;]", bare):
        types = (f"__typeof__((({struct} *)0)->{field})" for struct in (name, f"old_{name}"))
        yield holds(f"offsetof({name}, {field}) == offsetof(old_{name}, {field})")
        yield holds(f"__builtin_types_compatible_p({', '.join(types)})")


def header_checks(header):
    """C that compiles only if today's header declares all that this older one does, alike.

    Sizes and offsets depend on how PETSc was configured, so none is stored. A function, a type or
    a macro may be declared twice, but only in the same way.
    """
    text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)
    yield f"#include <{header.name}>\n#include <stddef.h>"
    for line, name in re.findall(r"^(#define (\w+)[ (].*)$", text, re.MULTILINE):
        yield f"#ifndef {name}\n#error {name} is gone\n#endif\n{line}"
    for body in re.findall(r"enum \{(.*?)\}", text, re.DOTALL):
        yield from enum_checks(body)
    for name in re.findall(r"^typedef enum \{[^}]*\} (\w+);", text, re.MULTILINE):
        yield holds(f"sizeof({name}) == sizeof(int)")
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", text, re.DOTALL):
        yield from struct_checks(body, name)
    callbacks, functions = (
        r"^(typedef \w+ \(\*(\w+)\)[^;]*;)",
        r"^(RPCG_EXTERN [^(]*?(\w+)\([^;]*;)",
    )
    for pattern in callbacks, functions:
        for declaration, name in re.findall(pattern, text, re.MULTILINE):
            yield f"typedef __typeof__({name}) *has_{name};\n{declaration}"


def built(release, name):
    """What CMakeLists.txt has compiled against the release's headers."""
    return BUILD / "tests" / "release" / release.name / name


def printed(output):
    return {
        name: float(value) for name, value in re.findall(r"^(\w+) = (\S+)$", output, re.MULTILINE)
    }


class Library(CommandTest):
    def test_every_symbol_is_still_exported_under_the_same_soname(self):
        self.assertTrue(RELEASES)
        for release in RELEASES:
            pinned = set((release / "symbols.txt").read_text().split())
            self.assertEqual(pinned - set(symbols()), set())
            self.assertTrue((BUILD / "lib" / f"librpcg.so.{release.name.split('.')[0]}").exists())

    def test_functions_macros_enums_and_structs_are_declared_as_they_were(self):
        folders = [ROOT / "include", *map(Path, os.environ["RPCG_INCLUDE_DIRS"].split(":"))]
        flags = ["-std=c11", "-fsyntax-only", "-Werror", f"-I{folders[0]}"]
        flags += [f"-idirafter{folder}" for folder in folders[1:]]
        for release in RELEASES:
            for header in sorted(release.glob("include/*.h")):
                with self.subTest(release=release.name, header=header.name):
                    source = self.folder / "checks.c"
                    source.write_text("\n".join(header_checks(header)) + "\n")
                    succeed(launch(os.environ["CC"], *flags, source))

    def test_an_old_program_solves_under_faults_and_reads_its_counts(self):
        for release in RELEASES:
            values = printed(succeed(launch(built(release, "linked"))))
            self.assertLess(values["error"], 1e-6)
            self.assertGreater(values["faults"], 0)

    def test_an_old_program_solves_through_the_survival_interface(self):
        for release in RELEASES:
            options = "-pc_type", "jacobi", "-ksp_rtol", 1e-10
            values = printed(succeed(launch(built(release, "survive"), *options)))
            self.assertLess(values["error"], 1e-6)
            self.assertEqual(values["deaths"], 0)

    def test_an_old_detector_is_silent_without_a_fault_and_catches_one(self):
        for release in RELEASES:
            solve = ["solve", "poisson2d:16", "-dll_append", built(release, "libdetector.so")]
            solve += [
                "-ksp_rpcg_detector",
                "energy",
                "-ksp_rpcg_mode",
                "partial",
                "-ksp_rpcg_segment",
                "5",
            ]
            self.assertEqual(self.report(*solve)["alarms"], 0)
            struck = self.report(*solve, "-ksp_rpcg_inject_at", "7:x:20:55")
            self.assertEqual((struck["alarms"], struck["restarts"]), (1, 0))


main()
