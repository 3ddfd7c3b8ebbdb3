from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tutti_ccl


def test_tokens_go_out_and_come_back(comms):
    def run(comm):
        with comm.experts(nexperts=6, top_k=2, hidden=4, max_tokens=3) as experts:
            tokens = np.arange(4.0 * comm.rank).reshape(-1, 4) + 10 * comm.rank
            choices = np.array([[5, 0], [-1, 5]])[: comm.rank]
            rows, counts = np.zeros(experts.shape), np.empty(2, "int32")
            scales = np.full((comm.rank, 1), comm.rank, "float32"), np.zeros((2, 9, 1), "float32")
            out, weights = np.empty_like(tokens), np.full(choices.shape, 0.5, "float32")
            with pytest.raises(tutti_ccl.UsageError, match="no dispatch"):
                experts.combine(rows, weights, out)
            with pytest.raises(tutti_ccl.ArgumentError, match="choices must hold int64"):
                experts.dispatch(tokens, choices.astype("int32"), rows, counts)
            experts.dispatch(tokens, choices, rows, counts, scales=scales)
            routing = experts.save()
            experts.dispatch(tokens[:0], choices[:0], rows, np.empty(2, "int32"))
            experts.restore(routing)
            with pytest.raises(tutti_ccl.ArgumentError, match="out has 12 elements"):
                experts.combine(rows, weights, np.empty((3, 4)))
            stream = tutti_ccl.Stream()
            experts.combine(rows * (comm.rank + 1), weights, out, stream=stream)
            stream.wait()
        with pytest.raises(tutti_ccl.UsageError, match="closed"):
            experts.save()
        return counts.tolist(), scales[1][1, :3, 0].tolist(), out[:, 0].tolist()

    with ThreadPoolExecutor(3) as ranks:
        assert list(ranks.map(run, comms)) == [
            ([2, 0], [0, 0, 0], []),
            ([0, 0], [0, 0, 0], [20]),
            ([0, 3], [1, 2, 2], [40, 36]),
        ]
