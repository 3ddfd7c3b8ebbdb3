"""Each of torch.distributed's calls, against results worked out on one rank."""

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import ReduceOp

RANKS = range(4)


def values(rank, *shape, dtype=torch.float32):
    count = torch.Size(shape).numel()
    return ((torch.arange(count) * 7 + rank * 3) % 5 + rank).reshape(shape).to(dtype)


def everyones(*shape, dtype=torch.float32):
    return torch.stack([values(rank, *shape, dtype=dtype) for rank in RANKS])


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def strided(tensor):
    """The same elements, transposed in memory and with gaps."""
    room = torch.zeros(*reversed(tensor.shape), 2, dtype=tensor.dtype)
    return room[..., 1].permute(*reversed(range(tensor.dim()))).copy_(tensor)


@pytest.fixture(params=[torch.clone, strided], ids=["contiguous", "strided"])
def lay(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["blocking", "async"])
def call(request):
    def run(function, *arguments, **options):
        work = function(*arguments, **options, async_op=request.param)
        if request.param:
            assert work.wait() and work.is_completed()

    return run


def test_reductions_and_broadcast(rank, lay, call):
    tensor = lay(values(rank, 3, 5))
    call(dist.all_reduce, tensor)
    same(tensor, everyones(3, 5).sum(0))
    tensor = lay(values(rank, 3, 5))
    call(dist.reduce, tensor, 2, op=ReduceOp.MAX)
    same(tensor, everyones(3, 5).amax(0) if rank == 2 else values(rank, 3, 5))
    call(dist.broadcast, tensor, 1)
    same(tensor, values(1, 3, 5))
    call(dist.barrier)


def test_tensor_forms(rank, lay, call):
    whole, part = lay(torch.zeros(8, 3)), lay(torch.zeros(2, 3))
    call(dist.all_gather_into_tensor, whole, lay(values(rank, 2, 3)))
    same(whole, everyones(2, 3).view(8, 3))
    blocks = everyones(4, 2, 3)
    call(dist.reduce_scatter_tensor, part, lay(values(rank, 8, 3)), op=ReduceOp.AVG)
    same(part, blocks.mean(0)[rank])
    call(dist.all_to_all_single, whole, lay(values(rank, 8, 3)))
    same(whole, blocks[:, rank].reshape(8, 3))
    rows, received = [0, 1, 2, 5], lay(torch.zeros(4 * [0, 1, 2, 5][rank], 3))
    call(dist.all_to_all_single, received, lay(values(rank, 8, 3)), None, rows)
    same(received, everyones(8, 3).split(rows, 1)[rank].flatten(0, 1))


@pytest.mark.parametrize("rows", [[2, 2, 2, 2], [3, 0, 1, 2]])
def test_list_forms(rank, lay, call, rows):
    mine, parts = lay(values(rank, rows[rank], 3)), [lay(torch.zeros(n, 3)) for n in rows]
    call(dist.all_gather, parts, mine)
    same(parts, [values(r, rows[r], 3) for r in RANKS])
    call(dist.reduce_scatter, mine, parts)
    same(mine, 4 * values(rank, rows[rank], 3))
    received = [lay(torch.zeros(rows[rank], 3)) for _ in RANKS]
    call(dist.all_to_all, received, [lay(part + rank) for part in parts])
    same(received, [parts[rank] + r for r in RANKS])


def test_gather_and_scatter(rank, lay, call):
    parts = [lay(torch.zeros(2, 3)) for _ in RANKS] if rank == 3 else None
    call(dist.gather, lay(values(rank, 2, 3)), parts, dst=3)
    same(parts, list(everyones(2, 3)) if rank == 3 else None)
    mine = lay(torch.zeros(2, 3))
    call(dist.scatter, mine, parts and parts[::-1], src=3)
    same(mine, values(3 - rank, 2, 3))
    if hasattr(dist, "gather_single"):
        whole = lay(torch.zeros(8, 3)) if rank == 1 else None
        call(dist.gather_single, mine, whole, dst=1)
        same(whole, everyones(2, 3).flip(0).view(8, 3) if rank == 1 else None)


def test_coalesced_forms(rank, lay):
    tensors = [lay(values(rank, 2, 3)), lay(values(rank, 5))]
    gathered = [[torch.zeros(2, 3), lay(torch.zeros(5))] for _ in RANKS]
    dist.all_gather_coalesced(gathered, tensors)
    same(gathered, [[values(r, 2, 3), values(r, 5)] for r in RANKS])
    dist.all_reduce_coalesced(tensors, async_op=True).wait()
    same(tensors, [everyones(2, 3).sum(0), everyones(5).sum(0)])
    wholes = [lay(torch.zeros(8, 3)), lay(torch.zeros(20))]
    with dist._coalescing_manager():
        for whole, tensor in zip(wholes, tensors, strict=True):
            dist.all_gather_into_tensor(whole, tensor)
    same(wholes, [torch.cat([tensor] * 4) for tensor in tensors])
    with dist._coalescing_manager(device=torch.device("cpu"), async_ops=True) as block:
        for whole, tensor in zip(wholes, tensors, strict=True):
            dist.reduce_scatter_tensor(tensor, whole)
    block.wait()
    same(tensors, [4 * everyones(2, 3).sum(0), 4 * everyones(5).sum(0)])


def test_functional_forms(rank, lay):
    world, mine, everyone = dist.group.WORLD, lay(values(rank, 4, 3)), everyones(4, 3)
    total, share = everyone.sum(0), everyone.sum(0)[rank : rank + 1]
    if torch.__version__ < "2.9" and not mine.is_contiguous():
        pytest.skip("this PyTorch refuses strided input before the backend sees it")
    for actual, expected in [
        (functional.all_reduce(mine, "avg", world), everyone.mean(0)),
        (functional.broadcast(mine, 2, world), everyone[2]),
        (functional.all_gather_tensor(mine.contiguous(), 0, world), everyone.view(16, 3)),
        (functional.reduce_scatter_tensor(mine, "sum", 0, world), share),
        (functional.all_to_all_single(mine, None, None, world), everyone[:, rank]),
        (torch.sub(*functional.all_reduce_coalesced([mine, -mine], "sum", world)), 2 * total),
        (functional.all_gather_into_tensor_coalesced([mine], world)[0], everyone.view(16, 3)),
        (functional.reduce_scatter_tensor_coalesced([mine], "sum", [0], world)[0], share),
    ]:
        same(actual + 0, expected)
    pending = functional.all_reduce(mine, "sum", world)  # a tensor with no memory of its own
    dist.all_reduce(pending)
    same(pending + 0, 4 * total)


def test_in_place_blocks(rank):
    whole = torch.zeros(4, 3)
    whole[rank] = values(rank, 3)
    dist.all_gather_into_tensor(whole, whole[rank])
    same(whole, everyones(3))
    dist.reduce_scatter_tensor(whole[rank], whole)
    same(whole[rank], 4 * values(rank, 3))


def test_types_and_operators(rank):
    def reduced(dtype, op=ReduceOp.SUM):
        tensor = values(rank, 9, dtype=dtype)
        dist.all_reduce(tensor, op)
        return tensor

    names = "uint8 int8 int16 int32 int64 float16 bfloat16 float64 complex64 complex128"
    for dtype in (getattr(torch, name) for name in names.split()):
        same(reduced(dtype), everyones(9).sum(0).to(dtype))
    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2):
        same(reduced(dtype, ReduceOp.MAX).float(), everyones(9, dtype=dtype).float().amax(0))
    same(reduced(torch.bool, ReduceOp.MIN), everyones(9, dtype=torch.bool).all(0))
    a, b, c, d = everyones(9, dtype=torch.int32)
    same(reduced(torch.int32, ReduceOp.PRODUCT), a * b * c * d)
    same(reduced(torch.int32, ReduceOp.BAND), a & b & c & d)
    same(reduced(torch.int32, ReduceOp.BOR), a | b | c | d)
    same(reduced(torch.int32, ReduceOp.BXOR), a ^ b ^ c ^ d)
    weighted = reduced(torch.float32, dist._make_nccl_premul_sum(rank / 2))
    same(weighted, (b + 2 * c + 3 * d) / 2)


def test_odd_tensors(rank):
    for tensor in (torch.tensor(1.0), torch.ones(0, 3), torch.nn.Parameter(strided(torch.ones(3)))):
        dist.all_reduce(tensor)
        assert (tensor == 4).all()
    whole = torch.zeros(8, dtype=torch.complex64)
    dist.group.WORLD._allgather_base(whole, torch.full([2], 1j).conj()).wait()
    assert (whole == -1j).all()
    dist.all_gather_into_tensor(whole.real, torch.tensor(float(rank)).expand(2))
    same(whole, torch.arange(4).repeat_interleave(2) - 1j)
    with torch.inference_mode():
        tensor = strided(torch.ones(3))
        work = dist.all_reduce(tensor, async_op=True)
    work.wait()
    assert (tensor == 4).all()
    large = torch.full([3_000_001], float(rank))
    dist.all_reduce(large)
    assert (large == 6).all()


def test_objects(rank):
    mine, everyone = {"rank": [rank] * rank}, [{"rank": [r] * r} for r in RANKS]
    objects = [None] * 4
    dist.all_gather_object(objects, mine)
    assert objects == everyone
    objects = [None] * 4 if rank == 1 else None
    dist.gather_object(mine, objects, dst=1)
    assert rank != 1 or objects == everyone
    one = [None]
    dist.scatter_object_list(one, objects, src=1)
    assert one == [mine]
    dist.broadcast_object_list(one, src=2)
    assert one == [everyone[2]]
    if rank % 2:
        dist.recv_object_list(one, rank - 1)
        assert one == [everyone[rank - 1]]
    else:
        dist.send_object_list([mine], rank + 1)


def test_sends_and_receives(rank, lay):
    left, right, inbox = (rank - 1) % 4, (rank + 1) % 4, lay(torch.zeros(300, 200))
    sent = dist.isend(lay(values(rank, 300, 200)), right, tag=7)
    assert dist.recv(inbox, left, tag=7) == left
    sent.wait()
    same(inbox, values(left, 300, 200))
    others = [r for r in RANKS if r != rank]
    inboxes = [lay(torch.zeros(300, 200)) for _ in others]
    batch = [dist.P2POp(dist.isend, lay(values(rank, 300, 200) + r), r) for r in others]
    batch += [dist.P2POp(dist.irecv, box, r) for box, r in zip(inboxes, others, strict=True)]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    same(inboxes, [values(r, 300, 200) + rank for r in others])


def test_tags_in_any_order_from_any_source_into_more_room(rank, lay):
    if rank:
        sent = [dist.isend(values(rank + tag, 20_000), 0, tag=tag) for tag in (1, 2)]
        for work in sent:
            work.wait()
        return
    for tag in (2, 1):
        senders = set()
        for _ in range(3):
            inbox = lay(torch.full([20_003], -1.0))
            senders.add(sender := dist.recv(inbox, tag=tag))
            same(inbox, torch.cat([values(sender + tag, 20_000), torch.full([3], -1.0)]))
        assert senders == {1, 2, 3}


def test_sparse_tensors(rank, call):
    def dense(rank):
        return values(rank, 5, 3) * (torch.arange(5) < rank).unsqueeze(1)

    for dimensions in (1, 2):
        tensor = dense(rank).to_sparse(dimensions)
        call(dist.all_reduce, tensor)
        same(tensor.to_dense(), sum(map(dense, RANKS)))


def test_results_are_in_place_after_a_barrier_and_stay_so(rank):
    parts, tensor = [torch.zeros(3) for _ in RANKS], strided(values(rank, 2, 3))
    dist.all_gather(parts, values(rank, 3), async_op=True)
    dist.all_reduce(tensor, async_op=True)
    dist.barrier()
    same([*parts, tensor], [*everyones(3), everyones(2, 3).sum(0)])
    for written in (*parts, tensor):
        written.fill_(-1)
    for _ in range(4):
        dist.barrier()
    assert all((written == -1).all() for written in (*parts, tensor))


def test_a_call_sees_the_result_of_the_one_before(rank, lay):
    tensor = lay(torch.ones(2, 3))
    dist.all_reduce(tensor, async_op=True)
    dist.all_reduce(tensor)
    assert (tensor == 16).all()


def test_tensors_that_overlap(rank):
    tensor = values(rank, 8)
    dist.all_reduce_coalesced([tensor, tensor])
    same(tensor, total := everyones(8).sum(0))
    dist.reduce_scatter_tensor(tensor[:2], tensor)
    same(tensor[:2], 4 * total.view(4, 2)[rank])
    dist.all_gather_into_tensor(tensor, tensor[:2])
    same(tensor, 4 * total)
