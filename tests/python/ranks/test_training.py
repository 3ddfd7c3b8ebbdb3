"""Each kind of parallel training ends with the weights that it reaches on Gloo."""

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.checkpoint.state_dict import StateDictOptions, set_model_state_dict
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel


def new_model():
    torch.manual_seed(1)
    return nn.Sequential(nn.Linear(7, 24), nn.Tanh(), nn.Linear(24, 5)).double()


def weights(model):
    with FullyShardedDataParallel.summon_full_params(model):
        whole = [p.full_tensor() if isinstance(p, DTensor) else p for p in model.parameters()]
        return torch.cat([p.detach().flatten() for p in whole])


def train(model, seed):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    data = torch.Generator().manual_seed(seed)
    for _ in range(4):
        x, y = torch.randn(6, 12, generator=data, dtype=torch.float64).split([7, 5], 1)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
    return weights(model)


def data_parallel(mesh, **options):
    model = new_model()
    model[0].bias.data += dist.get_rank()  # which the wrapper's broadcast undoes
    return DistributedDataParallel(model, process_group=mesh.get_group(), **options)


def with_hook(mesh):
    model = data_parallel(mesh, bucket_cap_mb=1e-4, gradient_as_bucket_view=True)
    model.register_comm_hook(mesh.get_group(), default_hooks.allreduce_hook)
    return model


def sharded(mesh):
    model = new_model()
    for module in (model[0], model[2], model):
        fully_shard(module, mesh=mesh)
    return model


def sharded_flat(mesh):
    return FullyShardedDataParallel(new_model(), mesh.get_group(), device_id=torch.device("cpu"))


def tensor_parallel(mesh):
    return parallelize_module(new_model(), mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})


WAYS = {
    "data parallel": data_parallel,
    "unused parameters": lambda mesh: data_parallel(mesh, find_unused_parameters=True),
    "hook": with_hook,
    "sharded": sharded,
    "sharded flat": sharded_flat,
    "tensor parallel": tensor_parallel,
}


@pytest.mark.parametrize("way", WAYS)
def test_same_weights_as_on_gloo(rank, gloo, way):
    seed = 0 if way == "tensor parallel" else rank
    ours = train(WAYS[way](init_device_mesh("cpu", (4,))), seed)
    theirs = train(WAYS[way](DeviceMesh.from_group(gloo, "cpu")), seed)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-13)
    assert (ours - weights(new_model())).abs().max() > 0.01


def test_sparse_embeddings(rank, gloo):
    def gradient(group):
        table = nn.Embedding(9, 2, sparse=True)
        model = DistributedDataParallel(table, process_group=group)
        model(torch.tensor([rank, 2 * rank])).sum().backward()
        return table.weight.grad.to_dense()

    assert gradient(None).equal(gradient(gloo)) and gradient(None).sum() == 4


def test_a_checkpoint_spreads_from_rank_0(rank):
    model, saved = sharded(init_device_mesh("cpu", (4,))), new_model()
    nn.init.ones_(saved[0].weight)
    options = StateDictOptions(full_state_dict=True, broadcast_from_rank0=True)
    set_model_state_dict(model, {} if rank else saved.state_dict(), options=options)
    assert weights(model).equal(weights(saved))


def test_sharded_and_tensor_parallel_on_a_mesh(rank, gloo):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("data", "tensor"))
    assert dist.get_backend(mesh.get_group("data")) == "tutti"
    ours = train(fully_shard(tensor_parallel(mesh["tensor"]), mesh=mesh["data"]), rank // 2)
    theirs = train(DistributedDataParallel(new_model(), process_group=gloo), rank // 2)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-13)
