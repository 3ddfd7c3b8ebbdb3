"""Runs PyTorch's own distributed_test on 3 ranks: all that it would run for Gloo on the CPU.

Usage: torch_suite.py [--backend gloo] [NAME...]. It imports PyTorch once, and forks for each test.
"""

import argparse
import collections
import inspect
import multiprocessing
import multiprocessing.connection
import os
import re
import sys
import tempfile
import time
import traceback
import unittest
from datetime import timedelta
from pathlib import Path
from unittest import mock

RANKS, AT_A_TIME, SECONDS, SKIPPED = 3, 3, 90, 99

# The suite's decorators read these on import.
os.environ |= {"BACKEND": "gloo", "WORLD_SIZE": str(RANKS), "OMP_NUM_THREADS": "1"}

import torch  # noqa: E402
import torch._dynamo  # noqa: E402
import torch.distributed as dist  # noqa: E402
import tutti_ccl.torch  # noqa: E402
from torch.testing._internal import common_distributed  # noqa: E402
from torch.testing._internal.distributed import distributed_test as suite  # noqa: E402

# Why a test can pass only under Gloo's name or wording.
GLOOS_ALONE = {
    "test_barrier_timeout_full_group": "it matches the words of Gloo's error",
    "test_ddp_logging_data_cpu": "PyTorch logs every backend of another's as 'custom'",
    "test_monitored_barrier_gloo": "PyTorch 2.13 lets only Gloo have dist.monitored_barrier",
    "test_monitored_barrier_gloo_subgroup": "the same",
    "test_monitored_barrier_gloo_rank_0_timeout": "it matches the words of Gloo's error",
}


class Tests(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
    pass


def is_for_the_cpu(name):
    test = getattr(Tests, name)
    decorators = inspect.getsource(test).partition("def ")[0]
    needs_gpus = re.search(r"skip_if_no_gpu|skip_if_lt_x_gpu\([1-9]", decorators)
    return not needs_gpus and not getattr(test, "__unittest_skip__", False)


def play(name, rank, folder, backend):
    log = os.open(folder / f"rank{rank}.log", os.O_WRONLY | os.O_CREAT)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    os.environ |= {"TEMP_DIR": str(folder), "BACKEND": backend}
    suite.INIT_METHOD = os.environ["INIT_METHOD"] = f"file://{folder}/init"
    # These build no model for a backend that they do not know.
    suite.BACKEND = "gloo" if "accumulate_gradients" in name else backend
    test = Tests(name)
    test.rank, test.file_name = rank, str(folder / "store")
    torch.manual_seed(0)
    try:
        dist.init_process_group(backend, test.init_method, timedelta(seconds=60), RANKS, rank)
        getattr(test, name)()
        test._barrier()
        dist.destroy_process_group()
        status = 0
    except (unittest.SkipTest, SystemExit) as exit:
        skips = {skip.exit_code for skip in common_distributed.TEST_SKIPS.values()}
        status = getattr(exit, "code", SKIPPED) or 0
        status = SKIPPED if status in skips else status
    except BaseException:
        traceback.print_exc()
        status = 1
    os._exit(status)


def referee(name, backend):
    """Exits with the first status of a rank that is not 0."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, status, deadline = Path(scratch), 0, time.monotonic() + SECONDS
        for part in ("barrier", "test_dir"):
            (folder / part).mkdir()
        live = {}
        for rank in range(RANKS):
            process = multiprocessing.Process(target=play, args=(name, rank, folder, backend))
            process.start()
            live[process.sentinel] = rank, process
        while live and not status:
            ended = multiprocessing.connection.wait(live, deadline - time.monotonic())
            rank, process = live.pop(ended[0]) if ended else next(iter(live.values()))
            process.join(None if ended else 0)
            status = process.exitcode if ended else 1
        for _, process in live.values():
            process.kill()
            process.join()
        if status not in (0, SKIPPED):
            print(f"FAILED {name}:\n{(folder / f'rank{rank}.log').read_text()[-1500:]}", flush=True)
    os._exit(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="tutti", choices=["tutti", "gloo"])
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    multiprocessing.set_start_method("fork")
    tutti_ccl.torch._native()
    for backends in common_distributed.DistTestCases.backend_feature.values():
        backends |= {args.backend} if "gloo" in backends else set()
    # The suite's barrier polls files ten times a second.
    suite.time = mock.Mock(wraps=time, sleep=lambda s: time.sleep(s / 20 if s == 0.1 else s))
    names = args.names or [n for n in dir(Tests) if n.startswith("test_") and is_for_the_cpu(n)]
    left_out = GLOOS_ALONE if args.backend == "tutti" and not args.names else {}
    waiting, running = [name for name in names if name not in left_out], {}
    counts = collections.Counter({"left out": len(names) - len(waiting)})
    while waiting or running:
        while waiting and len(running) < AT_A_TIME:
            process = multiprocessing.Process(target=referee, args=(waiting.pop(), args.backend))
            process.start()
            running[process.sentinel] = process
        process = running.pop(multiprocessing.connection.wait(running)[0])
        process.join()
        counts[{0: "passed", SKIPPED: "skipped"}.get(process.exitcode, "failed")] += 1
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    sys.exit(counts["failed"] > 0)


if __name__ == "__main__":
    main()
