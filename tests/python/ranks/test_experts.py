"""Expert layers train to the weights that they reach with all_to_all_single on Gloo."""

import pytest
import torch
import torch.distributed as dist
import tutti_ccl
from torch import nn
from torch.distributed.nn.functional import all_to_all_single
from tutti_ccl.torch import Experts

EXPERTS, LOCAL, TOP, HIDDEN, TOKENS = 8, 2, 3, 6, 5


class Layer(nn.Module):
    def __init__(self, through):
        super().__init__()
        self.router, self.through = nn.Linear(HIDDEN, EXPERTS).double(), through
        self.weights = nn.Parameter(torch.randn(LOCAL, HIDDEN, HIDDEN, dtype=torch.float64))

    def forward(self, tokens):
        weights, choices = self.router(tokens).softmax(1).float().topk(TOP)
        choices = choices.masked_fill(weights < 0.13, -1)
        return tokens + self.through(self.weights, tokens, weights, choices)


def through_tutti(experts):
    def through(matrices, tokens, weights, choices):
        rows, _, routing, _ = experts.dispatch(tokens, choices)
        return experts.combine((rows @ matrices).cos(), weights, routing)

    return through


def through_gloo(group):
    def exchange(rows, sent, received):
        out = rows.new_empty(sum(received), *rows.shape[1:])
        return all_to_all_single(out, rows, received, sent, group=group)

    def through(matrices, tokens, weights, choices):
        flat = choices.flatten()
        order = flat.argsort(stable=True)[int((flat < 0).sum()) :]
        sent = (flat[order] // LOCAL).bincount(minlength=4)
        received = exchange(sent, [1] * 4, [1] * 4).tolist()
        local = exchange(flat[order] % LOCAL, sent.tolist(), received)
        rows = exchange(tokens[order // TOP], sent.tolist(), received)
        back = exchange((rows[:, None] @ matrices[local])[:, 0].cos(), received, sent.tolist())
        return torch.zeros_like(tokens).index_add(
            0, order // TOP, back * weights.flatten()[order, None]
        )

    return through


def train(through, rank):
    torch.manual_seed(rank)
    model = nn.Sequential(Layer(through), Layer(through))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for step in range(3):
        optimizer.zero_grad()
        batches = [torch.randn(n, HIDDEN, dtype=torch.float64) for n in (TOKENS, (rank + step) % 3)]
        for loss in [model(batch.requires_grad_()).square().sum() for batch in batches]:
            loss.backward()
        optimizer.step()
    return torch.cat([p.detach().flatten() for p in model.parameters()])


def test_layers_and_micro_batches_train_alike(rank, gloo):
    ours = train(through_tutti(Experts(EXPERTS, TOP, HIDDEN, TOKENS)), rank)
    torch.testing.assert_close(ours, train(through_gloo(gloo), rank), rtol=1e-5, atol=1e-5)


def test_float8_takes_its_scales_along(rank, gloo):
    experts = Experts(4, 1, 8, 2)
    tokens = torch.full((1, 8), rank + 1.0).to(torch.float8_e4m3fn)
    choices, out = torch.tensor([[3 - rank]]), torch.ones(experts.shape).to(tokens.dtype)
    rows, counts, routing, scales = experts.dispatch(
        tokens, choices, torch.tensor([[rank / 2]]), out=out
    )
    assert rows is out and counts.tolist() == [1] and rows[0, :2, 0].tolist() == [4 - rank, 1]
    back = experts.combine(rows.bfloat16() * scales.bfloat16(), torch.tensor([[2.0]]), routing)
    assert back.tolist() == [[(rank + 1.0) * rank] * 8]

    with pytest.raises(tutti_ccl.ArgumentError, match="3 tokens are more than max_tokens"):
        experts.dispatch(torch.zeros(3, 8), torch.zeros(3, 1, dtype=torch.int64))
    with pytest.raises(tutti_ccl.ArgumentError, match=r"rows has shape \(1, 8\)"):
        experts.combine(back, torch.ones(1, 1), routing)
    with pytest.raises(tutti_ccl.ArgumentError, match="is not tutti"):
        Experts(4, 1, 8, 2, gloo).dispatch(tokens, choices)
    dist.barrier()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_rows_past_the_counts_are_zeros_and_live_rows_stay(rank, mode):
    experts, own = Experts(4, 1, 2, 3), torch.full((3, 1), rank)
    with mode():
        kept = experts.dispatch(torch.full((3, 2), 7.0), own).rows[0, :3]
        for count in (3, 1, 2, 0):
            rows = experts.dispatch(torch.ones(count, 2), own[:count]).rows
            assert rows.sum() == 2 * count
            if count == 2:
                rows += 1
            del rows
    assert kept.sum() == 42


def test_what_lies_past_the_counts_reaches_no_gradient(rank):
    experts = Experts(8, 1, 2, 3)
    choices = torch.tensor([[0], [1], [1]])
    for _ in range(2):  # the second pass gets the first one's buffers
        _, counts, routing, _ = experts.dispatch(torch.ones(3, 2), choices)
        is_used = (torch.arange(12) < counts[:, None])[..., None].expand(experts.shape)
        rows = torch.where(is_used, 1.0, torch.nan).requires_grad_()
        weights = torch.ones(3, 1, requires_grad=True)
        experts.combine(rows, weights, routing).sum().backward()
        assert torch.equal(rows.grad, is_used.float()) and weights.grad.tolist() == [[2]] * 3
