/* Dispatch and combine. _experts.py checks the tensors, and has the gradients. */
#pragma once

#include "backend.h"

namespace tutti
{

/* Only the thread that has a communicator may free what is of it, so its next dispatch does. */
class Leftovers
{
public:
    static void add(tutti_comm *comm, std::function<void()> free)
    {
        const std::lock_guard guard(all().lock);
        all().waiting[comm].push_back(std::move(free));
    }

    static void clear(tutti_comm *comm)
    {
        std::unique_lock guard(all().lock);
        const auto taken = all().waiting.extract(comm);
        guard.unlock();
        for (size_t i = 0; taken && i < taken.mapped().size(); i++)
            taken.mapped()[i]();
    }

private:
    std::mutex lock;
    std::map<tutti_comm *, std::vector<std::function<void()>>> waiting;

    static Leftovers &all()
    {
        static auto *const all = new Leftovers;
        return *all;
    }
};

struct Routing {
    tutti_comm *comm = nullptr;
    tutti_routing *saved = nullptr;

    Routing() = default;
    Routing(const Routing &) = delete;
    ~Routing()
    {
        if (saved)
            Leftovers::add(comm, [ended = saved] { tutti_routing_free(ended); });
    }
};

/* The first call on a device makes its object, since a group's communicator there is made as late.
 */
class Experts : public std::enable_shared_from_this<Experts>
{
public:
    Experts(size_t nexperts, size_t top_k, size_t hidden, size_t max_tokens)
        : nexperts(nexperts), top_k(top_k), hidden(hidden), max_tokens(max_tokens)
    {
    }
    Experts(const Experts &) = delete;

    ~Experts()
    {
        for (const auto &[comm, experts] : made)
            Leftovers::add(comm, [ended = experts] { tutti_experts_destroy(ended); });
    }

    /* Without scales, both of those tensors are empty. */
    std::shared_ptr<Routing> dispatch(Backend &backend, const Tensor &tokens, const Tensor &choices,
                                      const Tensor &scales, const Tensor &rows,
                                      const Tensor &row_scales, const Tensor &counts)
    {
        auto routing = std::make_shared<Routing>();
        Calls calls(backend.getRank(), backend.getSize());
        void *out = calls.address(rows, Calls::WRITTEN);
        auto *out_scales = static_cast<float *>(calls.address(row_scales, Calls::WRITTEN));
        auto *taken = static_cast<int32_t *>(calls.address(counts, Calls::WRITTEN));
        const void *in = calls.address(tokens, Calls::READ);
        const auto *in_scales = static_cast<float *>(calls.address(scales, Calls::READ));
        const auto *chosen = static_cast<int64_t *>(calls.address(choices, Calls::READ));
        calls.add([=, self = shared_from_this(), ntokens = size_t(tokens.size(0)),
                   nscales = size_t(scales.size(1)),
                   dtype = type_of(tokens)](tutti_comm *comm, void *stream) {
            tutti_experts *experts;
            Leftovers::clear(routing->comm = comm);
            tutti_status status = self->find(comm, &experts);
            if (status == TUTTI_OK)
                status = tutti_dispatch_scaled(in, in_scales, nscales, ntokens, dtype, chosen, out,
                                               out_scales, taken, experts, stream);
            return status ? status : tutti_experts_save(experts, &routing->saved);
        });
        backend.run_now("tutti:dispatch", std::move(calls));
        return routing;
    }

    void combine(Backend &backend, const std::shared_ptr<Routing> &routing, const Tensor &rows,
                 const Tensor &weights, const Tensor &result)
    {
        Calls calls(backend.getRank(), backend.getSize());
        void *out = calls.address(result, Calls::WRITTEN);
        const void *in = calls.address(rows, Calls::READ);
        const auto *factors = static_cast<float *>(calls.address(weights, Calls::READ));
        calls.add(
            [=, self = shared_from_this(), dtype = type_of(rows)](tutti_comm *comm, void *stream) {
                tutti_experts *experts;
                tutti_status status = self->find(comm, &experts);
                if (status == TUTTI_OK)
                    status = tutti_experts_restore(experts, routing->saved);
                return status ? status : tutti_combine(in, factors, out, dtype, experts, stream);
            });
        backend.run_now("tutti:combine", std::move(calls));
    }

private:
    const size_t nexperts, top_k, hidden, max_tokens;
    std::mutex lock;
    std::map<tutti_comm *, tutti_experts *> made;

    static tutti_dtype type_of(const Tensor &tensor)
    {
        const Element e(tensor);
        if (e.parts != 1)
            fail(TUTTI_ERR_UNSUPPORTED, "tokens cannot be of type ", Operator::name_of(tensor));
        return e.dtype;
    }

    tutti_status find(tutti_comm *comm, tutti_experts **experts)
    {
        std::unique_lock guard(lock);
        tutti_experts *&place = made[comm];
        guard.unlock();
        const tutti_status status =
            place ? TUTTI_OK
                  : tutti_experts_create(comm, nexperts, top_k, hidden, max_tokens, &place);
        *experts = place;
        return status;
    }
};

} // namespace tutti
