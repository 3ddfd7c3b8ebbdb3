"""What pip installs. The other tests use the wheel; this one also builds from git."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import tutti_ccl

SOURCE = Path(__file__).resolve().parents[2]


def test_the_wheel_holds_the_library_once_and_the_hints():
    files = [str(file) for file in metadata.files("tutti-ccl")]
    assert sorted(file for file in files if ".so" in file) == [
        "tutti_ccl/_prefix/lib/libtutti.so.0",
        f"tutti_ccl/_prefix/lib/tutti/toolkit-{metadata.version('tutti-ccl')}.so",
    ]
    assert "tutti_ccl/py.typed" in files
    assert "Tag: py3-none-linux" in metadata.distribution("tutti-ccl").read_text("WHEEL")
    mapped = [line for line in Path("/proc/self/maps").read_text().split() if "libtutti" in line]
    assert set(mapped) == {
        str(Path(tutti_ccl.__file__).resolve().parent / "_prefix/lib/libtutti.so.0")
    }


def test_the_wheels_library_finds_its_toolkit(monkeypatch):
    monkeypatch.setenv("TUTTI_TOPOLOGY", "dgx-h10")
    with pytest.raises(tutti_ccl.ArgumentError, match="shipped topology:.* dgx-h100"):
        tutti_ccl.Communicator.create_all(2)


def test_a_git_url_on_a_machine_without_the_optional_libraries(tmp_path):
    if not (SOURCE / ".git").exists():
        pytest.skip("this is not a git checkout")
    lacking = ["CMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON", "TUTTI_CUDA=OFF", "TUTTI_OPENCL=OFF"]
    options = os.environ | {"SKBUILD_CMAKE_DEFINE": ";".join(lacking)}
    pip = [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path]
    subprocess.run([*pip, f"git+{SOURCE.as_uri()}"], env=options, check=True)
    program = """if True:
        import array, tutti_ccl
        totals = [array.array("f", [rank]) for rank in range(8)]
        comms = tutti_ccl.Communicator.create_all(8)
        with tutti_ccl.group():
            for comm, total in zip(comms, totals):
                comm.allreduce(total)
        print({total[0] for total in totals})
        tutti_ccl.simulate("dgx-h100", collective="allreduce", sizes=8)
        """
    command = [sys.executable, "-S", "-c", program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "{28.0}\n", done.stderr
    assert "UnsupportedError" in done.stderr and "libsimgrid-dev" in done.stderr
