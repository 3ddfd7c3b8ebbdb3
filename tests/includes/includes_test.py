"""tools/includes.py finds planted circles, and no others."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parents[2] / "tools/includes.py"


def check(files):
    """`files` has for each path what it includes. Returns the exit status and the output."""
    with tempfile.TemporaryDirectory() as project:
        for name, headers in files.items():
            path = Path(project, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f'#include "{header}"\n' for header in headers))
        done = subprocess.run([sys.executable, CHECK, project], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


class Circles(unittest.TestCase):
    def test_layers_pass(self):
        files = {"lib/a/x.c": ["a/x.h", "b/y.h", "stdio.h"], "lib/a/x.h": [], "lib/b/y.h": []}
        self.assertEqual(check(files), (0, ""))

    def test_a_source_and_its_header_are_one_module(self):
        files = {"sim/x.c": ["sim/y.h"], "sim/y.c": ["z.h"], "sim/z.h": ["sim/x.h"]}
        status, output = check(files | {"sim/x.h": [], "sim/y.h": []})
        self.assertEqual(status, 1)
        self.assertCountEqual(
            [line.strip() for line in output.splitlines()],
            [
                "A circle of modules:",
                "sim/x.c includes sim/y.h",
                "sim/y.c includes sim/z.h",
                "sim/z.h includes sim/x.h",
            ],
        )

    def test_folders_can_form_a_circle_where_modules_do_not(self):
        for a, b in (("a", "b"), ("a/inner", "b"), ("top/a", "top/b"), ("top", "top/b")):
            files = {f"lib/{a}/w.c": [f"{b}/x.h"], f"lib/{b}/y.c": [f"{a}/z.h"]}
            status, output = check(files | {f"lib/{b}/x.h": [], f"lib/{a}/z.h": []})
            self.assertEqual(status, 1)
            self.assertTrue(output.startswith("A circle of folders:"), output)


unittest.main()
