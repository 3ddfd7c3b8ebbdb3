"""PyTorch's tracers, compilers and debugging tools see the calls."""

import json
import pickle

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.fx.experimental.proxy_tensor import make_fx


def reduced(tensor):
    tensor = tensor * 1
    dist.all_reduce(tensor)
    return tensor


def test_tensors_without_memory_of_their_own(rank):
    world = dist.group.WORLD
    part = functional.all_reduce(torch.ones(4), "sum", world)[1:3]
    dist.all_reduce(part)
    assert (part == 16).all()
    spread = distribute_tensor(torch.ones(8), DeviceMesh.from_group(world, "cpu"), [Shard(0)])
    local = spread.redistribute(placements=[dist.tensor.Replicate()], async_op=True).to_local()
    dist.all_reduce(local)
    assert (local == 4).all()
    assert reduced(torch.ones(3, device="meta")).is_meta
    with FakeTensorMode():
        assert reduced(torch.ones(3)).shape == (3,)


def test_tracing(rank, gloo):
    graph = make_fx(reduced)(torch.ones(2))
    assert "allreduce" in graph.code and (graph(torch.full([2], 2.0)) == 8).all()
    assert (torch.func.grad(lambda x: reduced(x).square().sum())(torch.ones(2)) == 8).all()
    assert (torch.func.functionalize(reduced)(torch.ones(2)) == 4).all()


def test_compiling(rank):
    def step(x):
        x = x + rank
        dist.broadcast(x, 2)
        dist.all_reduce(x, async_op=True).wait()
        return x

    assert (torch.compile(step, backend="aot_eager")(torch.ones(2)) == 12).all()
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1, bias=False))
    torch.compile(model, backend="aot_eager")(torch.full([2], float(rank))).sum().backward()
    assert (model.module.weight.grad == 1.5).all()
    whole, name = torch.zeros(4), dist.group.WORLD.group_name
    ops = torch.ops._c10d_functional
    ops.wait_tensor(ops.all_gather_into_tensor_out(torch.ones(1) * rank, 4, name, out=whole))
    assert whole.tolist() == [0, 1, 2, 3]


def test_the_profiler_and_the_debug_mode(rank):
    with torch.profiler.profile(record_shapes=True) as profile, CommDebugMode() as mode:
        dist.all_reduce(torch.ones(5), async_op=True).wait()
    (event,) = (event for event in profile.events() if event.name == "tutti:all_reduce")
    assert event.input_shapes == [[5]] and mode.get_total_counts() == 1


def test_sequence_numbers_and_the_flight_recorder(rank):
    group = dist.new_group()
    dist.broadcast(torch.ones(2), 0, group)
    dist.all_reduce(torch.ones(3, 7), group=group)
    assert group._get_sequence_number_for_group() == 2
    native = torch._C._distributed_c10d
    which = {"backend": "tutti"} if hasattr(native, "FlightRecorderHook") else {}
    trace = pickle.loads(native._dump_fr_trace(**which))
    for entries in (json.loads(native._dump_fr_trace_json(**which))["entries"], trace["entries"]):
        first, last = (e for e in entries if e["process_group"][0] == group.group_name)
        assert first["profiling_name"] == "tutti:broadcast" and last["input_sizes"] == [[3, 7]]
        assert last["collective_seq_id"] == 2 and last["state"] == "completed"
    assert any(frame["filename"] == __file__ for frame in last["frames"])
    assert trace["pg_config"][group.group_name]["ranks"] == "[0, 1, 2, 3]"
