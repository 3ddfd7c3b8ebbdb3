/* A sparse allreduce: all ranks gather all entries, and add up those of equal index. */
#pragma once

#include "calls.h"

namespace tutti
{

/* Returns all ranks' rows, one after another. */
inline Tensor gather_rows(const Tensor &mine, const std::vector<int64_t> &rows, tutti_comm *comm)
{
    std::vector<int64_t> shape = mine.sizes().vec();
    shape[0] = std::accumulate(rows.begin(), rows.end(), int64_t{0});
    Tensor all = at::empty(shape, mine.options());
    const Element e(mine);
    Counts counts;
    for (const int64_t n : rows)
        counts.push_back(size_t(n * c10::multiply_integers(mine.sizes().slice(1))) * e.parts);
    check(tutti_allgatherv(mine.contiguous().data_ptr(), all.data_ptr(), counts.data(), nullptr,
                           e.dtype, comm, nullptr));
    return all;
}

inline Tensor sum_sparse(const Tensor &mine, tutti_comm *comm)
{
    const size_t form = c10::get_hash(mine.sizes().vec(), mine.sparse_dim(), mine.scalar_type());
    const std::array<int64_t, 2> header = {mine._nnz(), int64_t(form)};
    std::vector<std::array<int64_t, 2>> headers(tutti_comm_size(comm));
    check(tutti_allgather(&header, headers.data(), 2, TUTTI_INT64, comm, nullptr));
    std::vector<int64_t> entries;
    for (const auto &[count, theirs] : headers) {
        if (theirs != header[1])
            fail(TUTTI_ERR_MISMATCH, "ranks disagree: the sparse tensor of rank ", entries.size(),
                 " has another shape or type than that of rank ", tutti_comm_rank(comm), ", ",
                 mine.sizes(), " of ", Operator::name_of(mine));
        entries.push_back(count);
    }
    const Tensor indices = gather_rows(mine._indices().t(), entries, comm).t();
    const Tensor values = gather_rows(mine._values(), entries, comm);
    return at::_sparse_coo_tensor_unsafe(indices, values, mine.sizes(), mine.options()).coalesce();
}

/* It runs on the host, wherever the tensor is. */
inline void allreduce_sparse(Calls &calls, const Tensor &tensor, const ReduceOp &op)
{
    if (op.op_ != ReduceOp::SUM)
        fail(TUTTI_ERR_UNSUPPORTED, "a sparse allreduce only works with ReduceOp.SUM");
    calls.inputs = calls.outputs = {tensor};
    calls.add([tensor](tutti_comm *comm, void *) {
        const at::AutoDispatchBelowADInplaceOrView plain;
        tensor.copy_(sum_sparse(tensor.coalesce().cpu(), comm));
        return TUTTI_OK;
    });
}

} // namespace tutti
