/* The handles of calls on the host. */
#pragma once

#include "callbacks.h"
#include "lineage.h"
#include "recorder.h"

#include <ATen/record_function.h>

namespace tutti
{

using c10::intrusive_ptr;
using c10::make_intrusive;
using c10::ivalue::Future;
using std::chrono::milliseconds;

/* The profiler and the flight recorder see it from its making until `end`. */
class Work : public c10d::Work
{
public:
    Work(const Header &header, Calls &&made)
        : c10d::Work(-1, header.type, at::hasCallbacks() ? header.title : nullptr,
                     at::hasCallbacks() ? std::optional(made.inputs) : std::nullopt),
          calls(std::move(made)),
          sequence(c10d::isP2POp(header.type) ? header.transfers : header.collectives),
          entry(Recorder::get().begin(header, calls))
    {
    }

    uint64_t getSequencenumber() const override { return sequence; }

    Tensors result() override
    {
        wait(kNoTimeout);
        return calls.outputs;
    }

protected:
    Calls calls;

    void end(const std::exception_ptr &error)
    {
        Recorder::get().end(entry, !error);
        finish(error);
    }

private:
    const uint64_t sequence;
    const size_t entry;
};

/* As in Gloo, a wait for it ends once the callbacks that its future had have run. */
class HostWork : public Work
{
public:
    using Work::Work;

    Lineage lineage;

    /* A timeout or a signal leaves the call running, if the program can wait for it again. */
    bool wait(milliseconds timeout) override
    {
        if (!over && in_callbacks_of != this) {
            const WithoutGil released;
            const bool is_bounded = timeout > kNoTimeout;
            if (const auto impatience =
                    error_of([&] { await(is_bounded ? timeout : patience()); })) {
                if (!is_bounded)
                    withdraw();
                std::rethrow_exception(impatience);
            }
        }
        synchronize();
        if (error)
            std::rethrow_exception(error);
        return true;
    }

    /* Whoever has waited for the future must find this so. */
    bool isCompleted() override
    {
        const std::lock_guard guard(mutex_);
        return settled && (!outputs || outputs->completed());
    }

    bool isSuccess() const override { return !exception(); }

    std::exception_ptr exception() const override
    {
        const std::lock_guard guard(mutex_);
        return error;
    }

    intrusive_ptr<Future> getFuture() override { return take(outputs, c10::ListType::ofTensors()); }

    intrusive_ptr<Future> getFutureResult() override
    {
        return take(outcome, c10::AnyEnumType::get());
    }

    void conclude(const std::exception_ptr &failure)
    {
        std::unique_lock guard(mutex_);
        error = failure;
        settled = true;
        const bool has_outcome = outcome.defined(), has_outputs = outputs.defined();
        guard.unlock();
        if (has_outcome)
            Callbacks::get().run(lineage.stamp,
                                 [self = share(this)] { self->complete(*self->outcome); });
        if (has_outputs)
            Callbacks::get().run(lineage.stamp, [self = share(this)] { self->run_callbacks(); });
        else
            let_go();
        calls.forget();
    }

protected:
    std::atomic<bool> settled = false; /* a future that is made now is its maker's to complete */

    template <typename Kind> static intrusive_ptr<Kind> share(Kind *work)
    {
        return intrusive_ptr<Kind>::reclaim_copy(work);
    }

    /* Says whether it is over after at most that long. */
    virtual bool advance(Seconds most)
    {
        std::unique_lock guard(mutex_);
        return cv_.wait_for(guard, most, [this] { return completed_; });
    }

    /* How long a wait without a timeout goes on, and what follows if it ends early. */
    virtual Seconds patience() const { return Seconds::max(); }
    virtual void withdraw() {}
    virtual std::string describe() const { return "the call"; }
    /* Sees to it that it ends though nobody waits. */
    virtual void attend() {}

private:
    static inline thread_local const HostWork *in_callbacks_of;
    intrusive_ptr<Future> outputs, outcome;
    std::exception_ptr error;
    std::atomic<bool> over = false;

    void let_go()
    {
        end(error);
        over = true;
    }

    void run_callbacks()
    {
        in_callbacks_of = this;
        error_of([this] { complete(*outputs); });
        in_callbacks_of = nullptr;
        let_go();
    }

    void await(Seconds most)
    {
        const auto began = Clock::now();
        for (Seconds left = most; !advance(std::min(left, slice));) {
            run_signal_handlers();
            left = most - Seconds(Clock::now() - began);
            if (left <= Seconds::zero())
                fail(TUTTI_ERR_TIMEOUT, "timed out: ", describe(), " was not over after ",
                     most.count(), " s of waiting");
        }
    }

    intrusive_ptr<Future> take(intrusive_ptr<Future> &future, c10::TypePtr type)
    {
        std::unique_lock guard(mutex_);
        if (future)
            return future;
        future = make_intrusive<Future>(std::move(type));
        const bool is_late = settled;
        guard.unlock();
        if (is_late)
            complete(*future);
        else
            attend();
        return future;
    }

    void complete(Future &future)
    {
        using c10d::WorkResult;
        if (future.elementType()->kind() == c10::TypeKind::AnyEnumType)
            future.markCompleted(int64_t(error ? WorkResult::COMM_ERROR : WorkResult::SUCCESS));
        else if (error)
            future.setError(error);
        else
            future.markCompleted(calls.outputs);
    }
};

class Collective final : public HostWork
{
public:
    Collective(const Header &header, Calls &&calls, bool has_own_timeout)
        : HostWork(header, std::move(calls)),
          timeout(has_own_timeout ? header.timeout : milliseconds::zero())
    {
    }

    const milliseconds timeout; /* 0: the group's */

    /* An override in the releases that ask. */
    bool hasFutureResult() const { return true; }

    std::exception_ptr run(tutti_comm *comm)
    {
        return error_of([&] {
            calls.copy_in();
            calls.issue(comm, nullptr);
            calls.copy_back();
        });
    }
};

/* Those of a coalescing block. */
class Works final : public c10d::Work
{
public:
    std::vector<intrusive_ptr<c10d::Work>> parts;

    bool isCompleted() override
    {
        return std::all_of(parts.begin(), parts.end(), [](auto &w) { return w->isCompleted(); });
    }

    bool isSuccess() const override { return !exception(); }

    std::exception_ptr exception() const override
    {
        for (const auto &part : parts)
            if (std::exception_ptr error = part->exception())
                return error;
        return nullptr;
    }

    bool wait(milliseconds timeout) override
    {
        for (const auto &part : parts)
            part->wait(timeout);
        return true;
    }

    intrusive_ptr<Future> getFuture() override
    {
        auto future = make_intrusive<Future>(c10::ListType::ofTensors());
        Callbacks::get().run(next_stamp(), [future, parts = parts] {
            Tensors results;
            const std::exception_ptr error = error_of([&] {
                for (const auto &part : parts)
                    for (Tensor &tensor : part->result())
                        results.push_back(std::move(tensor));
            });
            error ? future->setError(error) : future->markCompleted(results);
        });
        return future;
    }
};

} // namespace tutti
