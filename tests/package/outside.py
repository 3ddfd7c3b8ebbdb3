"""What the tests do as a user would, outside the checkout. Their argument is the build folder."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
BUILD = Path(sys.argv[1]).resolve()
EXAMPLE = SOURCE / "examples/allreduce.c"
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M))
CMAKE, CC = CACHE["CMAKE_COMMAND"], CACHE["CMAKE_C_COMPILER"]
HAS_TOOLS = (BUILD / "bin/tutti").exists()
HAS_SIMULATOR = HAS_TOOLS and (BUILD / "bin/tutti-sim").exists()
HAS_YAML = CACHE.get("TUTTI_YAML_FOUND") == "1" and CACHE["TUTTI_WITH_YAML"] == "ON"


def attempt(*command, cwd=None, **variables):
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("TUTTI_", "NCCL_", "GIT_", "LD_"))
    }
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=kept | {"TUTTI_SOCKET_IFNAME": "=lo"} | {k: str(v) for k, v in variables.items()},
        capture_output=True,
        text=True,
        check=False,
    )


def run(*command, **options):
    """Returns the output of a command that must succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def skip(reason):
    print(f"Skipped: {reason}")
    sys.exit(77)


def check_allreduce(tutti, example, **variables):
    lines = run(tutti, "run", "-n", 8, example, cwd="/", **variables).splitlines()
    assert sorted(lines) == [f"rank {rank} of 8: 8 28 140" for rank in range(8)], lines


def check_toolkit(tutti, example, topology):
    """The program finds the readers of schedule files and topologies."""
    with tempfile.NamedTemporaryFile() as schedule:
        run(tutti, "schedule", "convert", "ring", "-o", schedule.name)
        settings = {"TUTTI_TOPOLOGY": topology} if HAS_YAML else {}
        check_allreduce(tutti, example, TUTTI_ALGORITHM=schedule.name, **settings)


def check_simulation(tutti):
    if not HAS_SIMULATOR:
        print("Skipped the simulation: this build has no simulator")
        return
    question = ["dgx-h100", "--nodes", 8, "--collective", "allreduce", "--sizes", "1M", "--json"]
    (row,) = json.loads(run(tutti, "sim", *question, cwd="/"))
    assert row["ranks"] == 64 and row["time_us"] >= row["bound_us"] > 0, row
