/* Sends and receives on the host, and a barrier made of them. They run beside the collectives. */
#pragma once

#include "work.h"

namespace tutti
{

class Message final : public HostWork
{
public:
    using HostWork::HostWork;

    bool receives() const { return opType_ != c10d::OpType::SEND; }

    void start(tutti_comm *comm, void *data, const tutti_message_info &what, Seconds group_timeout)
    {
        info = what;
        lineage.stamp = next_stamp();
        calls.copy_in();
        timeout = group_timeout;
        const tutti_status status =
            receives()
                ? tutti_irecv(data, what.count, TUTTI_UINT8, what.peer, what.tag, comm, &request)
                : tutti_isend(data, what.count, TUTTI_UINT8, what.peer, what.tag, comm, &request);
        if (const std::exception_ptr error = error_of([=] { check(status); })) {
            conclude(error);
            std::rethrow_exception(error);
        }
        /* Its copy must not land during some later call. */
        if (calls.has_copies())
            attend();
    }

    bool isCompleted() override { return advance(Seconds::zero()) || HostWork::isCompleted(); }

    int sourceRank() const override { return info.peer; }

    void abort() override
    {
        const WithoutGil released;
        cancelling = true;
        const std::lock_guard guard(driving);
        if (settled)
            return;
        tutti_request_cancel(request);
        conclude(error_of([this] { fail(TUTTI_ERR_ABORTED, describe(), " was cancelled"); }));
    }

private:
    std::mutex driving; /* a request ends in one thread's wait */
    std::atomic<bool> cancelling = false;
    tutti_request *request = nullptr;
    tutti_message_info info{};
    Seconds timeout{};

    bool advance(Seconds most) override
    {
        std::unique_lock guard(driving, std::defer_lock);
        if (!cancelling && guard.try_lock() && !settled)
            return drive(most) && HostWork::advance(Seconds::zero());
        guard = {};
        return HostWork::advance(most);
    }

    bool drive(Seconds most)
    {
        tutti_message_info came = info;
        const tutti_status status = tutti_request_wait(request, most.count(), &came);
        if (status == TUTTI_ERR_TIMEOUT)
            return false;
        info.peer = came.peer;
        conclude(error_of([&] {
            check(status);
            calls.copy_back();
        }));
        return true;
    }

    Seconds patience() const override { return timeout; }

    /* The program may have no handle, and its next receive must get the message. */
    void withdraw() override { abort(); }

    std::string describe() const override
    {
        return c10::str("the message with tag ", info.tag, receives() ? " from " : " to ",
                        info.peer < 0 ? "any rank" : c10::str("rank ", info.peer));
    }

    void attend() override
    {
        Callbacks::get().run(0, [self = share(this)] {
            while (!self->settled && !self->advance(slice))
                continue;
        });
    }
};

/* Keeps messages that nobody may wait for, and so their tensors, until they are over. */
class Messages
{
public:
    void keep(const intrusive_ptr<Message> &message)
    {
        reap();
        put(message);
    }

    /* Two a call keep up with any caller. */
    void reap()
    {
        for (int i = 0; i < 2 && count > 0; i++)
            if (const auto message = take(); message && !message->isCompleted())
                put(message);
    }

    /* A patient close waits for sends. A receive's message may never come. */
    void close(bool patient)
    {
        while (const auto message = take()) {
            if (patient && !message->receives())
                error_of([&] { message->wait(kNoTimeout); });
            if (!message->isCompleted())
                message->abort();
        }
    }

private:
    std::mutex lock;
    std::deque<intrusive_ptr<Message>> kept;
    std::atomic<size_t> count = 0;

    void put(const intrusive_ptr<Message> &message)
    {
        const std::lock_guard guard(lock);
        kept.push_back(message);
        count++;
    }

    intrusive_ptr<Message> take()
    {
        const std::lock_guard guard(lock);
        if (kept.empty())
            return {};
        intrusive_ptr<Message> first = std::move(kept.front());
        kept.pop_front();
        count--;
        return first;
    }
};

/* Says whether it was over by the deadline. It is freed either way. */
inline bool await_request(tutti_request *request, Clock::time_point deadline)
{
    for (;;) {
        const Seconds left = std::clamp<Seconds>(deadline - Clock::now(), Seconds::zero(), slice);
        const tutti_status status = tutti_request_wait(request, left.count(), nullptr);
        if (status != TUTTI_ERR_TIMEOUT)
            return check(status), true;
        const std::exception_ptr signal = error_of(run_signal_handlers);
        if (signal || left == Seconds::zero())
            tutti_request_cancel(request);
        if (signal)
            std::rethrow_exception(signal);
        if (left == Seconds::zero())
            return false;
    }
}

/* Rank 0 waits for the others, and tells all who did not come. `tag` is this barrier's alone. */
inline void monitored_barrier(tutti_comm *comm, int tag, milliseconds timeout,
                              Seconds group_timeout, bool names_all)
{
    char verdict[400] = "";
    const auto pass = [&](auto call, size_t bytes, int peer, Clock::time_point deadline) {
        tutti_request *request;
        check(call(verdict, bytes, TUTTI_UINT8, peer, tag, comm, &request));
        return await_request(request, deadline);
    };
    const auto deadline = Clock::now() + timeout;
    const auto latest = deadline + std::chrono::duration_cast<milliseconds>(group_timeout);
    if (tutti_comm_rank(comm) != 0) {
        if (!pass(tutti_isend, 0, 0, latest) || !pass(tutti_irecv, sizeof verdict - 1, 0, latest))
            fail(TUTTI_ERR_TIMEOUT, "Rank 0 did not come to monitoredBarrier");
    } else {
        std::vector<int> missing;
        for (int peer = 1; peer < tutti_comm_size(comm) && (names_all || missing.empty()); peer++)
            if (!pass(tutti_irecv, 0, peer, deadline))
                missing.push_back(peer);
        if (!missing.empty())
            snprintf(verdict, sizeof verdict,
                     "%s %.300s failed to pass monitoredBarrier in %lld ms",
                     names_all ? "Ranks" : "Rank", c10::Join(", ", missing).c_str(),
                     static_cast<long long>(timeout.count()));
        for (int peer = 1; peer < tutti_comm_size(comm); peer++)
            pass(tutti_isend, strlen(verdict), peer, Clock::now() + std::chrono::seconds(1));
    }
    if (*verdict)
        fail(TUTTI_ERR_TIMEOUT, verdict);
}

} // namespace tutti
