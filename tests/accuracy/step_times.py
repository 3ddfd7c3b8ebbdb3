#!/usr/bin/env python3
"""Holds `tutti sim --model` against published step times, and fits a device's efficiencies.

The runs are a CSV file with the columns that docs/training.md names. Each different run is
simulated once, and kept in the cache. A step is close to linear in the inverse efficiencies, so
the fit rescales that answer's parts. With --check, each run is then simulated again with the
efficiencies that were fitted without its model.
"""

import argparse
import csv
import itertools
import json
import math
import statistics
import subprocess
import tempfile
from pathlib import Path

Run = dict[str, str]
Figures = dict[str, float]

USUAL = {"matmul": 0.75, "experts": 0.75, "attention": 0.45, "memory": 0.7, "overlap": 0.5}
# A figure that is off its usual value by a factor of e costs as much as one model off by 5%.
PULL = 0.05**2
MACHINES = {
    "H100": "dgx-h100",
    "A100-80GB": "dgx-a100",
    "GB200": "gb200-nvl72 --set node.devices.gpu.count=64 --set node.nics.nic.count=64",
}
OMNI_PATH = " --set node.nics.nic.count=4 --set node.nics.nic.rate=100Gb/s"
FLAGS = ["micro_batch", "tp", "pp", "vp", "cp", "ep", "fsdp", "precision", "recompute"]


def family(run: Run) -> str:
    """BLOOM's trial shapes are too alike to predict each other fairly."""
    return "bloom" if run["model"].startswith("bloom") else run["model"]


def read_runs(path: Path) -> list[Run]:
    """A shape that a row leaves out is that of its model's other rows, or else GPT-3's."""
    with path.open(newline="") as file:
        runs = list(csv.DictReader(file))
    for run in runs:
        for key, usual in (("vocab", "51200"), ("kv_heads", run["heads"])):
            known = (other[key] for other in runs if other["model"] == run["model"] and other[key])
            run[key] = run[key] or next(known, usual)
    return runs


def config_of(run: Run) -> dict[str, object]:
    names = {"num_hidden_layers": "layers", "hidden_size": "hidden", "intermediate_size": "ffn"}
    names |= {"num_attention_heads": "heads", "num_key_value_heads": "kv_heads"}
    names |= {"vocab_size": "vocab", "num_local_experts": "experts", "num_experts_per_tok": "topk"}
    config: dict[str, object] = {key: int(run[name]) for key, name in names.items() if run[name]}
    plain = "nemotron" if "ungated" in run["note"] else "gpt2"
    return config | {"model_type": "llama" if " gated MLP" in run["note"] else plain}


class Simulator:
    def __init__(self, tutti: str, cache: Path) -> None:
        self.tutti, self.cache = tutti, cache
        self.known: dict[str, Figures] = json.loads(cache.read_text()) if cache.exists() else {}

    def answer(self, run: Run, figures: Figures) -> Figures:
        words = (MACHINES[run["gpu"]] + (OMNI_PATH if "Omni-Path" in run["note"] else "")).split()
        words += ["--nodes", str(int(run["gpus"]) // (64 if run["gpu"] == "GB200" else 8))]
        words += ["--seq", run["seq_len"], "--batch", run["global_batch"], "--like", "nccl"]
        words += [f"--{flag.replace('_', '-')}={run[flag]}" for flag in FLAGS if run[flag]]
        words = [word for word in words if word != "--recompute=none"]
        words += ["--set", f"node.devices.gpu.training={json.dumps(figures)}"]
        config = json.dumps(config_of(run))
        key = " ".join([config, *words])
        if key not in self.known:
            with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
                file.write(config)
                file.flush()
                command = [self.tutti, "sim", "--json", "--model", file.name, *words]
                self.known[key] = json.loads(subprocess.check_output(command))[0]
            self.cache.write_text(json.dumps(self.known))
        return self.known[key]


def rescaled(run: Run, answer: Figures, figures: Figures) -> float:
    """The seconds of a step with other efficiencies than the usual ones."""
    scales = {kind: USUAL[kind] / figures[kind] - 1 for kind in USUAL if kind != "overlap"}
    change = sum(answer[f"compute_{kind}_us"] * scale for kind, scale in scales.items())
    # Experts never hide their share of the tensor traffic.
    pairs = 1 - USUAL["overlap"]
    pairs += int(run["topk"]) if run["topk"] else 0
    change += answer["exposed_tensor_us"] * (USUAL["overlap"] - figures["overlap"]) / pairs
    stretch = answer["time_us"] / (answer["time_us"] - answer["bubble_us"])
    return (answer["time_us"] + change * stretch) / 1e6


def fit(cases: list[tuple[Run, Figures]]) -> Figures:
    """Least squares of the logarithms, with each model counting the same."""
    families = [family(run) for run, _ in cases]
    weights = [1 / families.count(name) for name in families]

    def cost(figures: Figures) -> float:
        usual = USUAL | {"experts": figures["matmul"]}
        total = PULL * sum(math.log(figures[kind] / usual[kind]) ** 2 for kind in usual)
        for (run, answer), weight in zip(cases, weights, strict=True):
            ratio = rescaled(run, answer, figures) / float(run["step_time_s"])
            total += weight * math.log(ratio) ** 2
        return total

    best = dict(USUAL)
    while True:
        near = [
            best | {kind: round(best[kind] + step, 2) for kind in kinds}
            for kinds in [("matmul", "experts"), *zip(USUAL)]
            for step in (-0.01, 0.01)
            if all(0.01 <= best[kind] + step <= 1 for kind in kinds)
        ]
        better = min(near, key=cost)
        if cost(better) >= cost(best):
            return best
        best = better


def summary(name: str, errors: list[float]) -> str:
    sizes = [abs(error) for error in errors]
    within = sum(size <= 0.12 for size in sizes)
    return (
        f"| {name} | {len(errors)} | {statistics.median(sizes):.1%} "
        f"| {min(errors):+.1%} to {max(errors):+.1%} | {within} |"
    )


def ranking(timed: list[tuple[Run, float]]) -> str:
    """Over the pairs of runs from one source that differ only in their split."""
    splits = [flag for flag in FLAGS if flag != "precision"]
    shared = [key for key in timed[0][0] if key not in {*splits, "dp", "step_time_s", "note"}]
    agreed = [
        (a_seconds < b_seconds) == (float(a["step_time_s"]) < float(b["step_time_s"]))
        for (a, a_seconds), (b, b_seconds) in itertools.combinations(timed, 2)
        if all(a[key] == b[key] for key in shared) and any(a[key] != b[key] for key in splits)
    ]
    return f"{sum(agreed)} of {len(agreed)} pairs of splits are in the measured order"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--tutti", default="build/bin/tutti")
    parser.add_argument("--cache", type=Path, default=Path("build/step-times.json"))
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    simulator = Simulator(options.tutti, options.cache)
    cases = [(run, simulator.answer(run, USUAL)) for run in read_runs(options.runs)]
    print("| Model, left out | Runs | Median error | Range | Within 12% |\n|---|---|---|---|---|")
    every: list[float] = []
    timed = []
    for gpu, name in sorted({(run["gpu"], family(run)) for run, _ in cases}):
        alike = [case for case in cases if case[0]["gpu"] == gpu]
        figures = fit([case for case in alike if family(case[0]) != name])
        errors = []
        for run, answer in (case for case in alike if family(case[0]) == name):
            seconds = rescaled(run, answer, figures)
            if options.check:
                seconds = simulator.answer(run, figures)["time_us"] / 1e6
            timed.append((run, seconds))
            errors.append(seconds / float(run["step_time_s"]) - 1)
        print(summary(f"{name} on {gpu}", errors), flush=True)
        every += errors
    print(summary("All", every))
    print(ranking(timed))
    every = []
    for gpu in MACHINES:
        alike = [case for case in cases if case[0]["gpu"] == gpu]
        figures = fit(alike)
        print(f"{gpu}, fitted to all its runs: {figures}")
        every += [rescaled(run, a, figures) / float(run["step_time_s"]) - 1 for run, a in alike]
    print(summary("All, with none left out", every))


if __name__ == "__main__":
    main()
