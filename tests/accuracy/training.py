#!/usr/bin/env python3
"""Records a two-rank CPU training run on fast links, replays it with `tutti sim` over slow ones,
and compares that with the real run on links that `tc tbf` slows down. Nothing is fitted.

Run it with a Python that has PyTorch. It makes namespaces of its own, so nothing outlives it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

from namespaces import describe

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import hosts  # noqa: E402

TARGET = 0.10
STEPS = 6
WIDTH = 512


def train(backend: str, folder: Path, network: int) -> None:
    """One rank, which prints the seconds of its steps. It is profiled on the fast network, 0."""
    rank = int(os.environ["TUTTI_RANK"])
    os.environ["GLOO_SOCKET_IFNAME"] = f"eth{network}"
    torch = import_module("torch")
    if backend == "tutti":
        import_module("tutti_ccl.torch")
    torch.set_num_threads(1)
    torch.manual_seed(rank)
    store = f"file://{folder}/store-{network}"
    torch.distributed.init_process_group(backend, init_method=store, rank=rank, world_size=2)
    layers = [part for _ in range(4) for part in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU())]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers), bucket_cap_mb=1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def run(steps: int) -> float:
        torch.distributed.barrier()
        began = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            model(torch.randn(64, WIDTH)).square().mean().backward()
            optimizer.step()
        return time.perf_counter() - began

    run(2)  # the buckets are laid out again after the first step
    with nullcontext() if network else torch.profiler.profile(record_shapes=True) as profiler:
        print(run(STEPS))
    if profiler:
        profiler.export_chrome_trace(f"{folder}/rank-{rank}.json")
    torch.distributed.destroy_process_group()


def measure(backend: str, folder: str, network: int) -> float:
    command = [sys.executable, __file__, "train", backend, folder, network]
    settings = {"TUTTI_TRANSPORT": "tcp", "TUTTI_SOCKET_IFNAME": f"=eth{network}"}
    return max(map(float, hosts.run_job(command, range(2), settings)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder with tutti")
    parser.add_argument("--backend", choices=["gloo", "tutti"], default="gloo")
    parser.add_argument("--rate", type=int, default=50, help="of each slow link, in Mb/s")
    options = parser.parse_args()
    hosts.isolate()
    rates = [options.rate] * 2
    hosts.make([0, 0])
    hosts.add_network(1, rates)
    with tempfile.TemporaryDirectory() as folder:
        recorded = measure(options.backend, folder, 0)
        command = [options.programs / "tutti", "sim", "-", "--workload", folder, "--json"]
        answer = json.loads(subprocess.check_output(command, input=describe(rates), text=True))[0]
        real = measure(options.backend, folder, 1)
    predicted = answer["time_us"] / 1e6
    print(
        f"{options.backend}: recorded {recorded:.3f} s on fast links; at {options.rate} Mb/s "
        f"measured {real:.3f} s, simulated {predicted:.3f} s, {predicted / real - 1:+.1%}, "
        f"of which {answer['compute_us'] / 1e6:.3f} s compute"
    )
    return 0 if abs(predicted / real - 1) <= TARGET else 1


if __name__ == "__main__":
    if sys.argv[1:2] == ["train"]:
        train(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
    else:
        sys.exit(main())
