/* Turns PyTorch's collectives into Tutti's, for any device. */
#pragma once

#include "python.h"

#include <ATen/ATen.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <torch/csrc/distributed/c10d/Types.hpp>

#include <numeric>

namespace tutti
{

using at::Tensor;
using c10d::ReduceOp;
using Tensors = std::vector<Tensor>;
using Counts = std::vector<size_t>;

/* How a tensor's elements travel. A type that Tutti lacks goes as bytes. */
struct Element {
    tutti_dtype dtype = TUTTI_UINT8;
    size_t parts = 1;
    bool reducible = true;

    explicit Element(const Tensor &tensor)
    {
        static const std::pair<at::ScalarType, tutti_dtype> known[] = {
            {at::kFloat, TUTTI_FLOAT32},
            {at::kBFloat16, TUTTI_BFLOAT16},
            {at::kHalf, TUTTI_FLOAT16},
            {at::kDouble, TUTTI_FLOAT64},
            {at::kLong, TUTTI_INT64},
            {at::kInt, TUTTI_INT32},
            {at::kShort, TUTTI_INT16},
            {at::kChar, TUTTI_INT8},
            {at::kByte, TUTTI_UINT8},
            {at::kBool, TUTTI_BOOL},
            {at::kUInt16, TUTTI_UINT16},
            {at::kUInt32, TUTTI_UINT32},
            {at::kUInt64, TUTTI_UINT64},
            {at::kFloat8_e4m3fn, TUTTI_FLOAT8_E4M3},
            {at::kFloat8_e5m2, TUTTI_FLOAT8_E5M2}};
        for (const auto &[theirs, ours] : known) {
            if (theirs == c10::toRealValueType(tensor.scalar_type())) {
                dtype = ours;
                parts = tensor.is_complex() ? 2 : 1;
                return;
            }
        }
        parts = tensor.itemsize();
        reducible = false;
    }

    size_t count(const Tensor &tensor) const { return size_t(tensor.numel()) * parts; }
};

using Factor = c10::intrusive_ptr<c10d::NCCLPreMulSumSupplement>;

struct Operator {
    tutti_op op;
    Factor factor; /* of each input, or none */

    Operator(const ReduceOp &given, const Tensor &tensor)
    {
        /* In the order of RedOpType. */
        static const std::pair<tutti_op, const char *> known[] = {
            {TUTTI_SUM, "SUM"}, {TUTTI_AVG, "AVG"},   {TUTTI_PROD, "PRODUCT"},
            {TUTTI_MIN, "MIN"}, {TUTTI_MAX, "MAX"},   {TUTTI_BAND, "BAND"},
            {TUTTI_BOR, "BOR"}, {TUTTI_BXOR, "BXOR"}, {TUTTI_SUM, "PREMUL_SUM"}};
        if (given.op_ >= std::size(known))
            fail(TUTTI_ERR_UNSUPPORTED, "Tutti has no operator number ", int(given.op_));
        op = known[given.op_].first;
        const bool scales = given.op_ == ReduceOp::PREMUL_SUM;
        const bool is_linear = op == TUTTI_SUM || op == TUTTI_AVG;
        if (!Element(tensor).reducible || (tensor.is_complex() && !is_linear) ||
            (tensor.is_floating_point() && op >= TUTTI_BAND) ||
            (scales && !tensor.is_floating_point()) ||
            (op == TUTTI_AVG && tensor.scalar_type() == at::kBool))
            fail(TUTTI_ERR_UNSUPPORTED, "Cannot use ReduceOp.", known[given.op_].second, " with ",
                 name_of(tensor));
        if (scales)
            factor = c10::static_intrusive_pointer_cast<c10d::NCCLPreMulSumSupplement>(
                given.supplement_);
    }

    static std::string name_of(const Tensor &tensor)
    {
        return c10::str("torch.", c10::getDtypeNames(tensor.scalar_type()).first);
    }
};

inline void expect(const char *role, const Tensor &tensor, const Tensor &like, int64_t numel)
{
    if (tensor.scalar_type() != like.scalar_type())
        fail(TUTTI_ERR_ARGUMENT, "the ", role, " holds ", Operator::name_of(tensor),
             ", but another tensor ", Operator::name_of(like));
    if (tensor.numel() != numel)
        fail(TUTTI_ERR_ARGUMENT, "the ", role, " has ", tensor.numel(), " elements, but needs ",
             numel);
}

/* Calls that start together, on one device, and the memory that they refer to. */
class Calls
{
public:
    using Call = std::function<tutti_status(tutti_comm *, void *stream)>;

    Tensors inputs, outputs; /* the program's */
    Tensors staged;          /* contiguous stand-ins for some of those */
    std::optional<at::Device> device;

    Calls(int rank, int size) : rank(rank), size(size) {}

    void add(Call call) { calls.push_back(std::move(call)); }

    void issue(tutti_comm *comm, void *stream) const
    {
        if (calls.size() == 1)
            return check(calls[0](comm, stream));
        check(tutti_group_start());
        /* The end returns the error of a call that was refused. */
        for (const Call &call : calls)
            if (call(comm, stream) != TUTTI_OK)
                break;
        check(tutti_group_end());
    }

    bool has_copies() const { return !copies.empty(); }

    /* These two come just around `issue`, since earlier calls may still be writing the inputs. As
     * for a tensor that is used where it lies, autograd has no say. */
    void copy_in() const
    {
        const at::AutoDispatchBelowADInplaceOrView plain;
        for (const Load &load : loads) {
            load.to.copy_(load.from);
            if (load.factor && load.factor->tensor_factor.defined())
                load.to.mul_(load.factor->tensor_factor.view({}));
            else if (load.factor)
                load.to.mul_(load.factor->double_factor);
        }
    }

    void copy_back() const
    {
        const at::AutoDispatchBelowADInplaceOrView plain;
        for (const auto &[to, from] : copies)
            to.copy_(from);
    }

    void extend(const Calls &other)
    {
        if (other.device)
            use(*other.device);
        calls.append(other.calls.begin(), other.calls.end());
        inputs.insert(inputs.end(), other.inputs.begin(), other.inputs.end());
        outputs.insert(outputs.end(), other.outputs.begin(), other.outputs.end());
        staged.insert(staged.end(), other.staged.begin(), other.staged.end());
        loads.insert(loads.end(), other.loads.begin(), other.loads.end());
        copies.insert(copies.end(), other.copies.begin(), other.copies.end());
    }

    /* Frees all but the outputs. */
    void forget()
    {
        calls.clear();
        inputs.clear();
        staged.clear();
        loads.clear();
        copies.clear();
    }

    enum Use { READ = 1, WRITTEN = 2, BOTH = READ | WRITTEN };

    /* Outputs come first. An input may lie in one only at `in_place`. */
    void *address(const Tensor &tensor, Use use, const Operator *op = nullptr,
                  const void *in_place = nullptr)
    {
        if (!is_plain(tensor) || (op && op->factor) ||
            (tensor.data_ptr() != in_place && overlaps_an_output(tensor)))
            return stage(tensor, use, op);
        note(tensor, use);
        return tensor.data_ptr();
    }

    void allreduce(const Tensor &tensor, const ReduceOp &given)
    {
        const Element e(tensor);
        const Operator o(given, tensor);
        add([data = address(tensor, BOTH, &o), count = e.count(tensor), dtype = e.dtype, op = o.op](
                auto... on) { return tutti_allreduce(data, data, count, dtype, op, on...); });
    }

    void reduce(const Tensor &tensor, const ReduceOp &given, int64_t root)
    {
        const Element e(tensor);
        const Operator o(given, tensor);
        void *data = address(tensor, is_root(root) ? BOTH : READ, &o);
        outputs = {tensor};
        add([=, to = is_root(root) ? data : nullptr, count = e.count(tensor)](auto... on) {
            return tutti_reduce(data, to, count, e.dtype, o.op, int(root), on...);
        });
    }

    void broadcast(const Tensor &tensor, int64_t root)
    {
        const Element e(tensor);
        void *data = address(tensor, is_root(root) ? READ : WRITTEN);
        inputs = outputs = {tensor};
        add([=, count = e.count(tensor)](auto... on) {
            return tutti_broadcast(data, data, count, e.dtype, int(root), on...);
        });
    }

    void allgather(const Tensor &output, const Tensor &input)
    {
        const Element e(input);
        expect("output", output, input, input.numel() * size);
        void *to = address(output, WRITTEN);
        void *from = address(input, READ, nullptr, static_cast<char *>(to) + rank * input.nbytes());
        add([=, count = e.count(input)](auto... on) {
            return tutti_allgather(from, to, count, e.dtype, on...);
        });
    }

    void allgather(const Tensors &blocks, const Tensor &input)
    {
        const Element e(input);
        void *from = address(input, READ), *to = stage_blocks(blocks, WRITTEN);
        expect("output of this rank", blocks[rank], input, input.numel());
        add([=, counts = counts_of(blocks)](auto... on) {
            return are_equal(counts)
                       ? tutti_allgather(from, to, counts[0], e.dtype, on...)
                       : tutti_allgatherv(from, to, counts.data(), nullptr, e.dtype, on...);
        });
    }

    void reduce_scatter(const Tensor &output, const Tensor &input, const ReduceOp &given)
    {
        const Element e(output);
        const Operator o(given, output);
        expect("input", input, output, output.numel() * size);
        void *to = address(output, WRITTEN);
        void *from = address(input, READ, &o, static_cast<char *>(to) - rank * output.nbytes());
        add([=, count = e.count(output)](auto... on) {
            return tutti_reduce_scatter(from, to, count, e.dtype, o.op, on...);
        });
    }

    void reduce_scatter(const Tensor &output, const Tensors &blocks, const ReduceOp &given)
    {
        const Element e(output);
        const Operator o(given, output);
        void *from = stage_blocks(blocks, READ, &o), *to = address(output, WRITTEN);
        expect("input for this rank", blocks[rank], output, output.numel());
        add([=, counts = counts_of(blocks)](auto... on) {
            return are_equal(counts)
                       ? tutti_reduce_scatter(from, to, counts[0], e.dtype, o.op, on...)
                       : tutti_reduce_scatterv(from, to, counts.data(), nullptr, e.dtype, o.op,
                                               on...);
        });
    }

    /* Ranks may differ in whether they give split sizes, so all use the form with counts. */
    void alltoall(const Tensor &output, const Tensor &input, at::IntArrayRef output_rows,
                  at::IntArrayRef input_rows)
    {
        expect("output", output, input, output.numel());
        void *to = address(output, WRITTEN), *from = address(input, READ);
        add_alltoall(from, split("input", input, input_rows), to,
                     split("output", output, output_rows), input);
    }

    void alltoall(const Tensors &received, const Tensors &sent)
    {
        void *from = stage_blocks(sent, READ), *to = stage_blocks(received, WRITTEN);
        expect("output", received[0], sent[0], received[0].numel());
        add_alltoall(from, counts_of(sent), to, counts_of(received), sent[0]);
    }

    void gather(const Tensor &output, const Tensor &input, int64_t root)
    {
        if (is_root(root))
            expect("output", output, input, input.numel() * size);
        add_gather(is_root(root) ? address(output, WRITTEN) : nullptr, input, root);
    }

    void gather(const Tensors &blocks, const Tensor &input, int64_t root)
    {
        add_gather(blocks_at_root(blocks, WRITTEN, input, root), input, root);
    }

    void scatter(const Tensor &output, const Tensors &blocks, int64_t root)
    {
        const Element e(output);
        void *from = blocks_at_root(blocks, READ, output, root), *to = address(output, WRITTEN);
        add([=, count = e.count(output)](auto... on) {
            return tutti_scatter(from, to, count, e.dtype, int(root), on...);
        });
    }

    /* These two match in order, and must be equally long. */
    void send(const Tensor &tensor, int peer)
    {
        add([=, data = address(tensor, READ), bytes = tensor.nbytes()](auto... on) {
            return tutti_send(data, bytes, TUTTI_UINT8, peer, on...);
        });
        outputs.push_back(tensor);
    }

    void recv(const Tensor &tensor, int peer)
    {
        add([=, data = address(tensor, WRITTEN), bytes = tensor.nbytes()](auto... on) {
            return tutti_recv(data, bytes, TUTTI_UINT8, peer, on...);
        });
    }

private:
    struct Load {
        Tensor to, from;
        Factor factor;
    };

    int rank, size;
    std::vector<Load> loads;
    c10::SmallVector<Call, 1> calls;
    std::vector<std::pair<Tensor, Tensor>> copies; /* to make afterwards: to, and from */

    /* Whether its elements lie one after another, and mean what their bits say. */
    static bool is_plain(const Tensor &tensor)
    {
        if (tensor.layout() != at::kStrided || tensor.is_quantized() || tensor.is_nested())
            fail(TUTTI_ERR_UNSUPPORTED,
                 "this call takes dense tensors, not sparse, quantized or nested ones");
        return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg();
    }

    static bool are_equal(const Counts &counts)
    {
        return std::equal(counts.begin() + 1, counts.end(), counts.begin());
    }

    static Counts counts_of(const Tensors &blocks)
    {
        Counts counts;
        for (const Tensor &block : blocks)
            counts.push_back(Element(block).count(block));
        return counts;
    }

    bool overlaps_an_output(const Tensor &tensor) const
    {
        const auto start = [](const Tensor &t) { return uintptr_t(t.const_data_ptr()); };
        return std::any_of(outputs.begin(), outputs.end(), [&](const Tensor &output) {
            return output.is_contiguous() && start(output) < start(tensor) + tensor.nbytes() &&
                   start(tensor) < start(output) + output.nbytes();
        });
    }

    bool is_root(int64_t root) const
    {
        if (root < 0 || root >= size)
            fail(TUTTI_ERR_ARGUMENT, "root ", root, " is out of range for ", size, " ranks");
        return root == rank;
    }

    void use(at::Device other)
    {
        if (device.value_or(other) != other)
            fail(TUTTI_ERR_ARGUMENT, "one call has tensors on both ", *device, " and ", other);
        device = other;
    }

    void note(const Tensor &tensor, Use how)
    {
        use(tensor.device());
        if (how & READ)
            inputs.push_back(tensor);
        if (how & WRITTEN)
            outputs.push_back(tensor);
    }

    /* A new buffer that stands in for the tensors, one after another. */
    void *stage(at::TensorList tensors, Use how, const Operator *op)
    {
        const at::AutoDispatchBelowADInplaceOrView plain;
        int64_t numel = 0;
        for (const Tensor &tensor : tensors) {
            is_plain(tensor);
            expect("tensor", tensor, tensors[0], tensor.numel());
            note(tensor, how);
            numel += tensor.numel();
        }
        const Tensor flat = staged.emplace_back(at::empty({numel}, tensors[0].options()));
        int64_t start = 0;
        for (const Tensor &tensor : tensors) {
            const Tensor part = flat.narrow(0, start, tensor.numel()).view(tensor.sizes());
            start += tensor.numel();
            if (how & READ)
                loads.push_back({part, tensor, op ? op->factor : nullptr});
            if (how & WRITTEN)
                copies.emplace_back(tensor, part);
        }
        return flat.data_ptr();
    }

    void *stage_blocks(const Tensors &blocks, Use how, const Operator *op = nullptr)
    {
        if (blocks.size() != size_t(size))
            fail(TUTTI_ERR_ARGUMENT, "the ", how == READ ? "input" : "output", " list has ",
                 blocks.size(), " tensors, but there are ", size, " ranks");
        return stage(blocks, how, op);
    }

    void *blocks_at_root(const Tensors &blocks, Use how, const Tensor &own, int64_t root)
    {
        if (!is_root(root))
            return nullptr;
        for (const Tensor &block : blocks)
            expect(how == READ ? "input" : "output", block, own, own.numel());
        return stage_blocks(blocks, how);
    }

    /* What each rank's rows hold. Without `rows`, all get as many. */
    Counts split(const char *role, const Tensor &tensor, at::IntArrayRef rows) const
    {
        const int64_t have = tensor.dim() ? tensor.size(0) : 1;
        const size_t row = Element(tensor).count(tensor) / size_t(std::max<int64_t>(have, 1));
        if (rows.empty() && have % size)
            fail(TUTTI_ERR_ARGUMENT, "the ", role, " has ", have, " rows, which ", size,
                 " ranks cannot share");
        Counts counts(size, size_t(have / size) * row);
        if (rows.empty())
            return counts;
        if (rows.size() != counts.size() || *std::min_element(rows.begin(), rows.end()) < 0)
            fail(TUTTI_ERR_ARGUMENT, "the ", role, "'s split sizes ", rows, " are not ", size,
                 " numbers of 0 or more");
        const int64_t total = std::accumulate(rows.begin(), rows.end(), int64_t{0});
        if (total != have)
            fail(TUTTI_ERR_ARGUMENT, "the ", role, " has ", have,
                 " rows, but its split sizes make ", total);
        std::transform(rows.begin(), rows.end(), counts.begin(),
                       [=](int64_t n) { return size_t(n) * row; });
        return counts;
    }

    void add_alltoall(void *from, const Counts &sent, void *to, const Counts &received,
                      const Tensor &like)
    {
        add([=, dtype = Element(like).dtype](auto... on) {
            return tutti_alltoallv(from, sent.data(), nullptr, to, received.data(), nullptr, dtype,
                                   on...);
        });
    }

    void add_gather(void *to, const Tensor &input, int64_t root)
    {
        const Element e(input);
        add([=, from = address(input, READ), count = e.count(input)](auto... on) {
            return tutti_gather(from, to, count, e.dtype, int(root), on...);
        });
    }
};

} // namespace tutti
