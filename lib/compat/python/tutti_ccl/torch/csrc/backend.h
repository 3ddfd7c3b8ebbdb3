/* The c10d::Backend. Its names and arguments are PyTorch's. */
#pragma once

#include "group.h"
#include "sparse.h"

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/version.h>

#define TORCH_SINCE(minor) (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= (minor))

namespace tutti
{

using c10d::OpType;
using Handle = intrusive_ptr<c10d::Work>;
using TensorLists = std::vector<Tensors>;

/* PyTorch passes a list of one where it once took a tensor for each of a rank's GPUs. */
template <typename Item> const Item &only(const std::vector<Item> &items)
{
    if (items.size() != 1)
        fail(TUTTI_ERR_ARGUMENT, "a call takes one tensor a rank, not ", items.size());
    return items[0];
}

inline Tensors at_most_one(const TensorLists &lists)
{
    return lists.empty() ? Tensors() : only(lists);
}

inline size_t common_length(const Tensors &outputs, const Tensors &inputs)
{
    if (outputs.size() != inputs.size())
        fail(TUTTI_ERR_ARGUMENT, "there are ", outputs.size(), " outputs for ", inputs.size(),
             " inputs");
    return inputs.size();
}

/* Where some releases have no such call, `override` is left out. */
class Backend final : public c10d::Backend
{
public:
    explicit Backend(const std::shared_ptr<Group> &made)
        : c10d::Backend(made->rank, made->size), shared(made)
    {
        static std::atomic<size_t> count;
        label = std::make_shared<Label>(Label{count++, {}, {}, made->host.members->ranks});
    }

    ~Backend() override
    {
        if (shared && !shared->is_of_this_process())
            new (std::nothrow) auto(
                shared); /* a forked child has none of its threads, and leaves it alone */
        else
            error_of([this] { shutdown(); });
    }

    const std::string getBackendName() const override { return "tutti"; }

    /* ---- Collectives ---- */

    Handle allreduce(Tensors &tensors, const c10d::AllreduceOptions &opts) override
    {
        if (tensors.size() == 1 && tensors[0].is_sparse())
            return allreduce_sparse(tensors, opts);
        Calls calls(rank_, size_);
        calls.allreduce(only(tensors), opts.reduceOp);
        return start("tutti:all_reduce", OpType::ALLREDUCE, std::move(calls), opts);
    }

    Handle allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &opts) override
    {
        Calls calls(rank_, size_);
        tutti::allreduce_sparse(calls, only(tensors), opts.reduceOp);
        c10d::AllreduceOptions options = opts;
        options.asyncOp &=
            tensors[0].is_cpu(); /* the copy to a GPU belongs in this thread's stream */
        return start("tutti:sparse_all_reduce", OpType::ALLREDUCE, std::move(calls), options);
    }

    Handle allreduce_coalesced(Tensors &tensors,
                               const c10d::AllreduceCoalescedOptions &opts) override
    {
        Calls calls(rank_, size_);
        for (const Tensor &tensor : tensors)
            calls.allreduce(tensor, opts.reduceOp);
        return start("tutti:all_reduce", OpType::ALLREDUCE_COALESCED, std::move(calls), opts);
    }

    Handle reduce(Tensors &tensors, const c10d::ReduceOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.reduce(only(tensors), opts.reduceOp, opts.rootRank);
        return start("tutti:reduce", OpType::REDUCE, std::move(calls), opts);
    }

    Handle broadcast(Tensors &tensors, const c10d::BroadcastOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.broadcast(only(tensors), opts.rootRank);
        return start("tutti:broadcast", OpType::BROADCAST, std::move(calls), opts);
    }

    Handle allgather(TensorLists &outputs, Tensors &inputs,
                     const c10d::AllgatherOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.allgather(only(outputs), only(inputs));
        return start("tutti:all_gather", OpType::ALLGATHER, std::move(calls), opts);
    }

    Handle _allgather_base(Tensor &output, Tensor &input,
                           const c10d::AllgatherOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.allgather(output, input);
        return start("tutti:_all_gather_base", OpType::_ALLGATHER_BASE, std::move(calls), opts);
    }

    Handle allgather_coalesced(TensorLists &outputs, Tensors &inputs,
                               const c10d::AllgatherOptions &opts) override
    {
        Calls calls(rank_, size_);
        for (size_t i = 0; i < inputs.size(); i++) {
            Tensors blocks;
            for (const Tensors &of_rank : outputs) {
                common_length(of_rank, inputs);
                blocks.push_back(of_rank[i]);
            }
            calls.allgather(blocks, inputs[i]);
        }
        return start("tutti:all_gather", OpType::ALLGATHER_COALESCED, std::move(calls), opts);
    }

    Handle allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::AllgatherOptions &opts) override
    {
        Calls calls(rank_, size_);
        for (size_t i = 0; i < common_length(outputs, inputs); i++)
            calls.allgather(outputs[i], inputs[i]);
        return start("tutti:all_gather_into_tensor_coalesced", OpType::COALESCED, std::move(calls),
                     opts);
    }

    Handle reduce_scatter(Tensors &outputs, TensorLists &inputs,
                          const c10d::ReduceScatterOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.reduce_scatter(only(outputs), only(inputs), opts.reduceOp);
        return start("tutti:reduce_scatter", OpType::REDUCE_SCATTER, std::move(calls), opts);
    }

    Handle _reduce_scatter_base(Tensor &output, Tensor &input,
                                const c10d::ReduceScatterOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.reduce_scatter(output, input, opts.reduceOp);
        return start("tutti:_reduce_scatter_base", OpType::_REDUCE_SCATTER_BASE, std::move(calls),
                     opts);
    }

    Handle reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::ReduceScatterOptions &opts) override
    {
        Calls calls(rank_, size_);
        for (size_t i = 0; i < common_length(outputs, inputs); i++)
            calls.reduce_scatter(outputs[i], inputs[i], opts.reduceOp);
        return start("tutti:reduce_scatter_tensor_coalesced", OpType::COALESCED, std::move(calls),
                     opts);
    }

    Handle alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.alltoall(outputs, inputs);
        return start("tutti:all_to_all", OpType::ALLTOALL, std::move(calls), opts);
    }

    Handle alltoall_base(Tensor &output, Tensor &input, std::vector<int64_t> &output_rows,
                         std::vector<int64_t> &input_rows,
                         const c10d::AllToAllOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.alltoall(output, input, output_rows, input_rows);
        return start("tutti:all_to_all", OpType::ALLTOALL_BASE, std::move(calls), opts);
    }

    Handle gather(TensorLists &outputs, Tensors &inputs, const c10d::GatherOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.gather(at_most_one(outputs), only(inputs), opts.rootRank);
        return start("tutti:gather", OpType::GATHER, std::move(calls), opts);
    }

    Handle gather_into_tensor(Tensor &output, Tensor &input, const c10d::GatherOptions &opts)
    {
        Calls calls(rank_, size_);
        calls.gather(output, input, opts.rootRank);
        return start("tutti:gather", OpType::GATHER, std::move(calls), opts);
    }

    Handle scatter(Tensors &outputs, TensorLists &inputs, const c10d::ScatterOptions &opts) override
    {
        Calls calls(rank_, size_);
        calls.scatter(only(outputs), at_most_one(inputs), opts.rootRank);
        return start("tutti:scatter", OpType::SCATTER, std::move(calls), opts);
    }

    Handle barrier(const c10d::BarrierOptions &opts) override
    {
        group()->drain_collectives_on_gpu();
        Calls calls(rank_, size_);
        calls.add(tutti_barrier);
        return start("tutti:barrier", OpType::BARRIER, std::move(calls), opts);
    }

    void monitoredBarrier(const c10d::BarrierOptions &opts, bool wait_all_ranks) override
    {
        const auto g = group();
        g->host.monitored_barrier(opts.timeout < kNoTimeout ? timeout_of(*g) : opts.timeout,
                                  wait_all_ranks);
    }

    /* For what PyTorch has no name for. */
    void run_now(const char *title, Calls &&calls)
    {
        start(title, OpType::ALLTOALL, std::move(calls), true, kNoTimeout);
    }

    /* ---- Between two ranks ---- */

    Handle send(Tensors &tensors, int peer, int tag) override
    {
        return transfer("tutti:send", OpType::SEND, only(tensors), check_peer(peer), tag);
    }

    Handle recv(Tensors &tensors, int peer, int tag) override
    {
        return transfer("tutti:recv", OpType::RECV, only(tensors), check_peer(peer), tag);
    }

    Handle recvAnysource(Tensors &tensors, int tag) override
    {
        if (!only(tensors).is_cpu())
            fail(TUTTI_ERR_UNSUPPORTED, "only a CPU tensor can come from any source: give src=");
        return transfer("tutti:recvAnySource", OpType::RECVANYSOURCE, tensors[0], TUTTI_ANY_PEER,
                        tag);
    }

    /* A GPU needs a batch in one launch. _tools.py lets those on the CPU keep their handles. */
    bool supportsCoalescing() const override
    {
        return c10::impl::hasDeviceGuardImpl(at::kCUDA) && cuda().deviceCount() > 0;
    }

    void startCoalescing() override { blocks()[this] = {}; }

    Handle endCoalescing() override
    {
        auto ended = blocks().extract(this);
        if (!ended)
            fail(TUTTI_ERR_USAGE, "no coalescing block is open");
        const Block &block = ended.mapped();
        auto all = make_intrusive<Works>();
        all->parts = block.started;
        if (block.deferred.empty())
            return all;
        Calls calls(rank_, size_);
        for (const auto &work : block.deferred)
            calls.extend(work->parts());
        const auto g = group();
        auto whole = make_intrusive<GpuWork>(
            describe(*g, "tutti:coalesced", OpType::COALESCED, false), std::move(calls));
        const auto gpu = g->gpu(*whole->parts().device);
        const auto mark = gpu->launch(whole->parts(), false);
        whole->launched(gpu, mark);
        for (const auto &work : block.deferred)
            work->launched(gpu, mark);
        all->parts.emplace_back(whole);
        return block.started.empty() ? Handle(whole) : Handle(all);
    }

    /* ---- The group ---- */

    void setSequenceNumberForGroup() override {}
    uint64_t getSequenceNumberForGroup() override { return collectives; }
    void setTimeout(milliseconds timeout) { group()->set_timeout(timeout); }
    void eagerConnectSingleDevice(at::Device device) override { group()->gpu(device); }

    c10d::ErrorType getError() override
    {
        const tutti_status status = group()->status();
        if (status == TUTTI_OK)
            return c10d::ErrorType::SUCCESS;
        if (status == TUTTI_ERR_TIMEOUT)
            return c10d::ErrorType::TIMEOUT;
        return status == TUTTI_ERR_PEER ? c10d::ErrorType::REMOTE_ERROR
                                        : c10d::ErrorType::COMM_ERROR;
    }

    void abort() override
    {
        if (const auto g = living())
            g->abort();
    }

    void shutdown() override
    {
        if (const auto g = living())
            g->close(true);
        std::unique_lock guard(lock);
        const auto last = std::move(shared); /* ends outside the lock */
        guard.unlock();
    }

    intrusive_ptr<Options> getBackendOptions()
    {
        return make_intrusive<Options>("tutti", timeout_of(*group()));
    }

    bool supportsSplitting() const override { return TORCH_SINCE(9); }
    bool supportsShrinking() const { return true; }

    intrusive_ptr<c10d::Backend> split(const Store &, const std::vector<int> &ranks,
                                       const intrusive_ptr<Options> &opts)
    {
        if (std::count(ranks.begin(), ranks.end(), rank_) == 0)
            return nullptr;
        return derive(ranks, opts);
    }

    intrusive_ptr<c10d::Backend> shrink(const std::vector<int64_t> &excluded, int flags,
                                        const intrusive_ptr<Options> &opts)
    {
        constexpr int shrink_abort = 1;
        if (flags & shrink_abort)
            abort();
        std::vector<int> ranks;
        for (int rank = 0; rank < size_; rank++)
            if (std::count(excluded.begin(), excluded.end(), rank) == 0)
                ranks.push_back(rank);
        return derive(ranks, opts);
    }

private:
    /* An open coalescing block. Calls on the host start at once, and a GPU's at its end. */
    struct Block {
        std::vector<Handle> started;
        std::vector<intrusive_ptr<GpuWork>> deferred;
    };

    std::mutex lock;
    std::shared_ptr<Group> shared; /* none after the shutdown */
    std::shared_ptr<const Label> label;
    std::atomic<uint64_t> collectives = 0, transfers = 0;

    static std::map<const Backend *, Block> &blocks()
    {
        static thread_local std::map<const Backend *, Block> open;
        return open;
    }

    Block *open_block() const
    {
        const auto found = blocks().find(this);
        return found == blocks().end() ? nullptr : &found->second;
    }

    std::shared_ptr<Group> living()
    {
        const std::lock_guard guard(lock);
        return shared;
    }

    std::shared_ptr<Group> group()
    {
        auto g = living();
        if (!g)
            fail(TUTTI_ERR_USAGE, "the process group has been destroyed");
        return g;
    }

    static milliseconds timeout_of(const Group &g)
    {
        return std::chrono::round<milliseconds>(g.host.timeout());
    }

    int check_peer(int peer) const
    {
        if (peer < 0 || peer >= size_)
            fail(TUTTI_ERR_ARGUMENT, "peer ", peer, " is out of range for ", size_, " ranks");
        return peer;
    }

    /* PyTorch names a backend after making it. */
    Header describe(const Group &g, const char *title, OpType type, bool counts = true)
    {
        const std::lock_guard guard(lock);
        if (label->name != pg_uid_ || label->description != pg_desc_)
            label = std::make_shared<Label>(Label{label->id, pg_uid_, pg_desc_, label->ranks});
        (c10d::isP2POp(type) ? transfers : collectives) += counts;
        return {label, title, type, collectives, transfers, timeout_of(g)};
    }

    template <typename Opts>
    Handle start(const char *title, OpType type, Calls &&calls, const Opts &opts)
    {
        return start(title, type, std::move(calls), !opts.asyncOp, opts.timeout);
    }

    Handle start(const char *title, OpType type, Calls &&calls, bool blocking, milliseconds timeout)
    {
        const auto g = group();
        Header header = describe(*g, title, type);
        if (calls.device && !calls.device->is_cpu()) {
            g->host.take_turn();
            return start_on_gpu(*g, header, std::move(calls), blocking, Group::everyone);
        }
        header.timeout = timeout > kNoTimeout ? timeout : header.timeout;
        auto work = make_intrusive<Collective>(header, std::move(calls), timeout > kNoTimeout);
        g->host.start(work, blocking);
        return join_block(std::move(work));
    }

    Handle join_block(Handle work)
    {
        if (Block *block = open_block())
            block->started.push_back(work);
        return work;
    }

    Handle start_on_gpu(Group &g, const Header &header, Calls &&calls, bool blocking, int peer)
    {
        auto work = make_intrusive<GpuWork>(header, std::move(calls));
        if (Block *block = open_block()) {
            block->deferred.push_back(work);
        } else {
            const auto gpu = g.gpu(*work->parts().device, peer);
            work->launched(gpu, gpu->launch(work->parts(), blocking));
        }
        return work;
    }

    Handle transfer(const char *title, OpType type, const Tensor &tensor, int peer, int tag)
    {
        const auto g = group();
        const Header header = describe(*g, title, type);
        Calls calls(rank_, size_);
        if (tensor.is_cpu())
            return join_block(g->host.transfer(header, std::move(calls), tensor, peer, tag));
        /* Outside a batch the pair has a communicator of its own. */
        const int place = open_block() ? peer : int(peer > rank_);
        if (type == OpType::SEND)
            calls.send(tensor, place);
        else
            calls.recv(tensor, place);
        return start_on_gpu(*g, header, std::move(calls), false, peer);
    }

    intrusive_ptr<c10d::Backend> derive(const std::vector<int> &ranks,
                                        const intrusive_ptr<Options> &opts)
    {
        const WithoutGil released;
        const auto g = group();
        const Header header = describe(*g, "tutti:split", OpType::UNKNOWN, false);
        return make_intrusive<Backend>(
            g->derive(header, ranks, opts ? opts->timeout : g->host.timeout()));
    }
};

} // namespace tutti
