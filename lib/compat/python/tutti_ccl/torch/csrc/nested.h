/* Collectives that are made from futures' callbacks. They race with the program's other calls and
 * with each other, so their order differs between ranks. Each has a name instead, from its parent
 * call and its position. Ranks tell rank 0 which they have, and it starts those that all have, on a
 * communicator of their own. */
#pragma once

#include "lane.h"

#include <map>

namespace tutti
{

enum Tag { READY, START, FIRST_FREE_TAG };

class Nested
{
public:
    Lane lane;

    Nested(Comm comm, Seconds timeout) : lane(std::move(comm), timeout) {}
    Nested(const Nested &) = delete;
    ~Nested() { close(); }

    void submit(const intrusive_ptr<Collective> &work)
    {
        std::unique_lock guard(lock);
        if (closed || waiting.count(work->lineage.name)) {
            guard.unlock();
            fail(TUTTI_ERR_USAGE, closed
                                      ? "the process group has been destroyed"
                                      : "two callbacks' calls have the same parent and position");
        }
        tutti_request *request;
        const tutti_status status =
            tutti_isend(&work->lineage.name, 1, TUTTI_UINT64, 0, READY, lane.comm.get(), &request);
        if (status == TUTTI_OK)
            waiting[work->lineage.name] = {work, request};
        if (!thread.joinable())
            thread = std::thread([this] { serve(); });
        guard.unlock();
        changed.notify_all();
        check(status);
    }

    bool is_idle()
    {
        const std::lock_guard guard(lock);
        return waiting.empty();
    }

    /* Waits for the calls that it has. */
    void close()
    {
        std::unique_lock guard(lock);
        closed = true;
        guard.unlock();
        changed.notify_all();
        if (thread.joinable())
            thread.join();
    }

private:
    struct Waiting {
        intrusive_ptr<Collective> work;
        tutti_request *ready;
    };

    std::mutex lock;
    std::condition_variable changed;
    std::map<uint64_t, Waiting> waiting; /* by name, until it is over */
    std::map<uint64_t, int> ready;       /* at rank 0: how many ranks have it */
    bool closed = false;
    std::thread thread;

    uint64_t receive(int peer, Tag tag)
    {
        uint64_t name;
        tutti_request *request;
        check(tutti_irecv(&name, 1, TUTTI_UINT64, peer, tag, lane.comm.get(), &request));
        const auto began = Clock::now();
        tutti_status status;
        while ((status = tutti_request_wait(request, 1, nullptr)) == TUTTI_ERR_TIMEOUT) {
            if (Clock::now() - began < lane.timeout())
                continue;
            tutti_request_cancel(request);
            fail(TUTTI_ERR_TIMEOUT, "timed out after ", lane.timeout().count(), " s: rank ",
                 tutti_comm_rank(lane.comm.get()),
                 " made a collective in a future's callback, which not all ranks made in the "
                 "same callback of the same call");
        }
        check(status);
        return name;
    }

    uint64_t choose_next()
    {
        tutti_comm *comm = lane.comm.get();
        if (tutti_comm_rank(comm) != 0)
            return receive(0, START);
        uint64_t name;
        do
            name = receive(TUTTI_ANY_PEER, READY);
        while (++ready[name] < tutti_comm_size(comm));
        ready.erase(name);
        for (int peer = 1; peer < tutti_comm_size(comm); peer++) {
            tutti_request *request;
            check(tutti_isend(&name, 1, TUTTI_UINT64, peer, START, comm, &request));
            check(tutti_request_wait(request, -1, nullptr));
        }
        return name;
    }

    void run(uint64_t name)
    {
        std::unique_lock guard(lock);
        const Waiting next = waiting.at(name);
        guard.unlock();
        tutti_request_cancel(next.ready); /* it has arrived */
        lane.submit(next.work, true);
        guard.lock();
        waiting.erase(name);
    }

    void fail_all(const std::exception_ptr &error)
    {
        tutti_comm_abort(lane.comm.get());
        std::unique_lock guard(lock);
        const auto failed = std::exchange(waiting, {});
        guard.unlock();
        for (const auto &[name, call] : failed) {
            tutti_request_cancel(call.ready);
            call.work->conclude(error);
        }
    }

    bool await_a_call()
    {
        std::unique_lock guard(lock);
        changed.wait(guard, [this] { return closed || !waiting.empty(); });
        return !waiting.empty();
    }

    void serve()
    {
        pthread_setname_np(pthread_self(), "tutti-nested");
        while (await_a_call())
            if (const std::exception_ptr error = error_of([this] { run(choose_next()); }))
                fail_all(error);
    }
};

} // namespace tutti
