"""Optional parts are loaded only when they are needed, and a missing one is named."""

import re
import shutil
import tempfile
from pathlib import Path

from outside import (
    BUILD,
    HAS_SIMULATOR,
    HAS_TOOLS,
    HAS_YAML,
    SOURCE,
    attempt,
    check_allreduce,
    run,
    skip,
)

TUTTI = BUILD / "bin/tutti"
SCHEDULE = SOURCE / "tests/research/files/exchange.schedule"
TRIAL = ["-t", 3, "-b", "1K", "-e", "1K", "-n", 1]


def needed_by(path):
    return re.findall(r"Shared library: \[(.+)\]", run("readelf", "--dynamic", path))


def break_libraries(folder, program, *names):
    """Returns a folder for LD_LIBRARY_PATH, in which these libraries of a program are empty."""
    folder.mkdir()
    for library in needed_by(program):
        if library.startswith(names):
            (folder / library).touch()
    return folder


def expect_failure(command, *words, status=None, **variables):
    done = attempt(*command, **variables)
    said = done.stdout + done.stderr
    assert done.returncode > 0 and status in (None, done.returncode), (done.returncode, said)
    assert all(word in said for word in words), said


def check_library_is_slim():
    library = BUILD / "lib/libtutti.so"
    optional = ("libyaml", "libexpat", "libhwloc", "libjansson", "libsimgrid")
    assert not [name for name in needed_by(library) if name.startswith(optional)]
    names = set(run("nm", library).split())
    readers = {"tt_verify", "tt_script_read", "tt_plugin_open", "tt_text_read", "tt_tuning_read"}
    assert "tt_forced_parse" in names and not names & readers, names & readers


def check_without_toolkit(folder):
    """The program's run path comes after LD_LIBRARY_PATH, so it gets the copy that has none."""
    folder.mkdir()
    shutil.copy(BUILD / "lib/libtutti.so.0", folder)
    command = [BUILD / "bin/all_reduce_perf", *TRIAL]
    run(*command, LD_LIBRARY_PATH=folder, TUTTI_ALGORITHM="ring")
    for setting in ("TUTTI_TOPOLOGY", "TUTTI_TUNING", "TUTTI_ALGORITHM"):
        variables = {"LD_LIBRARY_PATH": folder, setting: SCHEDULE}
        expect_failure(command, setting, f"{folder}/tutti/toolkit-", "No such file", **variables)
    variables = {"TUTTI_PLUGINS": "mine.so", "TUTTI_ALGORITHM": "mine"}
    expect_failure(command, "TUTTI_PLUGINS", "toolkit", LD_LIBRARY_PATH=folder, **variables)


def check_linked_library(folder):
    """The toolkit lies beside the library itself, and not beside a link to it."""
    folder.mkdir()
    (folder / "libtutti.so.0").symlink_to(BUILD / "lib/libtutti.so.0")
    command = [BUILD / "bin/all_reduce_perf", *TRIAL]
    run(*command, cwd=folder.parent, LD_LIBRARY_PATH=folder.name, TUTTI_TOPOLOGY="dgx-h100")


def check_without_readers_libraries(folder):
    (module,) = BUILD.glob("lib/tutti/toolkit-*.so")
    broken = break_libraries(folder, module, "libyaml", "libexpat", "libhwloc")
    command = [BUILD / "bin/all_reduce_perf", *TRIAL]
    run(*command, LD_LIBRARY_PATH=broken)
    variables = {"LD_LIBRARY_PATH": broken, "TUTTI_TOPOLOGY": "dgx-h100"}
    expect_failure(command, "TUTTI_TOPOLOGY", f"{broken}/lib", **variables)


def check_without_simgrid(folder):
    broken = break_libraries(folder, BUILD / "bin/tutti-sim", "libsimgrid")
    check_allreduce(TUTTI, BUILD / "examples/allreduce", LD_LIBRARY_PATH=broken)
    for words in (["info"], ["verify", SCHEDULE], ["topo", "show", "dgx-h100"], ["tune", "-h"]):
        run(TUTTI, *words, LD_LIBRARY_PATH=broken)
    expect_failure([TUTTI, "sim", "dgx-h100"], "libsimgrid", LD_LIBRARY_PATH=broken)


def check_without_simulator(folder):
    folder.mkdir()
    alone = shutil.copy(TUTTI, folder)
    assert "simgrid" in run(TUTTI, "info") and "simgrid" not in run(alone, "info")
    for words in (["sim"], ["calibrate"], ["synth"], ["tune", "-o", "table", "dgx-h100"]):
        expect_failure([alone, *words], f"{folder}/tutti-sim", "No such file", status=3)


if not HAS_TOOLS:
    skip("this build has no tutti command to start ranks with")
with tempfile.TemporaryDirectory() as temporary:
    root = Path(temporary).resolve()
    check_library_is_slim()
    check_without_toolkit(root / "toolkit")
    if HAS_YAML:
        check_linked_library(root / "link")
        check_without_readers_libraries(root / "readers")
    if HAS_SIMULATOR:
        check_without_simgrid(root / "simgrid")
        check_without_simulator(root / "simulator")
