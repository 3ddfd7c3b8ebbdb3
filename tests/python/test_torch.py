"""Jobs under torchrun. Importing PyTorch takes seconds, so one job runs all the tests in ranks/."""

import importlib.util
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

RANKS = Path(__file__).resolve().parent / "ranks"
BUILD = RANKS.parents[2] / "build"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("torch"),
    reason="no PyTorch: install micromamba, or set TUTTI_TEST_PYTHON to a Python that has it",
)


def isolation():
    """PyTorch's store listens on every interface, and looks up names. A namespace has only lo."""
    prefix = ["unshare", "-n" if os.geteuid() == 0 else "-rn", "sh", "-c"]
    prefix += ['PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "sh"]
    works = shutil.which("unshare") and not subprocess.run([*prefix, "true"]).returncode
    return prefix if works else []


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(nranks, *program, **settings):
    """Returns the exit status and all output."""
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={nranks}"]
    command += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", *program]
    with subprocess.Popen(isolation() + command, env=os.environ | settings, **PIPES) as job:
        try:
            output = job.communicate(timeout=500)[0]
        except subprocess.TimeoutExpired:
            job.terminate()  # torchrun then ends its workers
            output = job.communicate()[0]
    print(output)
    return job.returncode, output


def test_four_ranks():
    options = ["-q", "-x", "-p", "no:cacheprovider", "--disable-warnings", "--tb=short"]
    options.append(f"--confcutdir={RANKS}")
    status, output = torchrun(4, "-m", "pytest", *options, RANKS)
    assert status == 0 and len(re.findall(r"\d\d+ passed", output)) == 4


def test_a_killed_worker_raises_in_the_others():
    status, output = torchrun(3, RANKS / "killed.py")
    assert status != 0 and signal.SIGKILL.name in output
    assert re.search(r"rank 0 raised: .*rank 1\b", output)
    assert re.search(r"rank 2 raised: .*rank 1\b", output)
    assert output.count("a survivor has left") == 2 and "destroyed" not in output


def test_the_example_survives_a_killed_worker(tmp_path):
    """Without torchrun, which would end the survivors."""
    command = ["sh", "-c", 'for rank in 0 1 2; do RANK=$rank "$@" & done; wait', "sh"]
    command += [sys.executable, BUILD.parent / "examples/survive.py", "--kill", "1"]
    settings = {"WORLD_SIZE": "3", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    done = subprocess.run(isolation() + command, env=os.environ | settings, timeout=200, **PIPES)
    ends = re.findall(r"of 2 ends with loss (\S+) and weights (\S+)", done.stdout)
    assert len(ends) == 2 and ends[0][1] == ends[1][1] and float(ends[0][0]) < 0.01, done.stdout


def test_pytorchs_own_suite():
    command = [sys.executable, RANKS.parent / "torch_suite.py"]
    done = subprocess.run(isolation() + command, timeout=600, **PIPES)
    assert done.returncode == 0 and int(re.search(r"(\d+) passed", done.stdout)[1]) > 80, (
        done.stdout
    )


def test_cuda_on_the_stand_in_driver(tmp_path):
    import torch
    from tutti_ccl.torch import _build

    if not (BUILD / "tests/standin/libcuda.so.1").exists():
        pytest.skip("build/ has no stand-in CUDA driver, which needs nvcc")
    if torch.version.cuda:
        pytest.skip("this PyTorch has CUDA streams of its own, which need a real driver")
    command = ["c++", *_build.compile_flags(), "-fPIC", "-shared", RANKS / "c10_cuda.cpp"]
    command += [f"-L{_build.TORCH / 'lib'}", "-lc10", "-ltorch_python"]
    subprocess.run([*command, "-o", tmp_path / "libc10_cuda.so"], check=True)
    paths = {"PYTHONPATH": BUILD / "python", "LD_LIBRARY_PATH": f"{BUILD}/tests/standin:{tmp_path}"}
    settings = {"STANDIN_GPUS": "2", "TUTTI_ON_FAILURE": "continue"}  # which must have no effect
    status, output = torchrun(2, RANKS / "standin.py", **settings, **paths)
    assert status == 0 and output.count("is done") == 2


def test_building(tmp_path, monkeypatch, capfd):
    """A script stands in for the compiler. test_four_ranks starts with the real one."""
    import tutti_ccl
    from tutti_ccl.torch import _build

    monkeypatch.setenv("CXX", "no-such-c++")
    with pytest.raises(tutti_ccl.UnsupportedError, match="no compiler no-such-c.*python -m tutti"):
        _build._build(tmp_path)
    monkeypatch.setenv("CXX", "sh -c 'echo broken >&2; exit 1'")
    with pytest.raises(tutti_ccl.UnsupportedError, match="(?s)does not compile.*\nbroken"):
        _build._build(tmp_path)
    script = 'sleep 0.3; while [ "$1" != -o ]; do shift; done; echo made > "$2"'
    monkeypatch.setenv("CXX", f"sh -c '{script}'")
    monkeypatch.setattr(_build, "PROGRESS_SECONDS", 0.1)
    capfd.readouterr()
    with ThreadPoolExecutor(8) as ranks:
        (path,) = set(ranks.map(_build._build, [tmp_path] * 8))
    said = capfd.readouterr().err
    assert path.read_text() == "made\n" and said.count("once") == 1 and "still compiling" in said
