/* Runs a communicator's collectives one after another, each with its copies. */
#pragma once

#include "work.h"

namespace tutti
{

class Lane
{
public:
    const Comm comm;

    Lane(Comm comm, Seconds timeout) : comm(std::move(comm)) { set_timeout(timeout); }
    Lane(const Lane &) = delete;
    ~Lane() { close(); }

    Seconds timeout() const { return Seconds(seconds); }

    void set_timeout(Seconds timeout)
    {
        check(tutti_comm_set_timeout(comm.get(), timeout.count()));
        seconds = timeout.count();
    }

    /* A blocking call with none before it runs on this thread. */
    void submit(const intrusive_ptr<Collective> &work, bool blocking)
    {
        std::unique_lock guard(lock);
        if (closed) {
            guard.unlock();
            fail(TUTTI_ERR_USAGE, "the process group has been destroyed");
        }
        if (blocking && !busy && queue.empty())
            return run(*work, guard);
        queue.push_back(work);
        if (!thread.joinable())
            thread = std::thread([this] { serve(); });
        guard.unlock();
        changed.notify_all();
    }

    bool is_idle()
    {
        const std::lock_guard guard(lock);
        return !busy && queue.empty();
    }

    /* Waits for the calls that it has. */
    void close()
    {
        std::unique_lock guard(lock);
        closed = true;
        changed.notify_all();
        changed.wait(guard, [this] { return !busy && queue.empty(); });
        guard.unlock();
        if (thread.joinable())
            thread.join();
    }

private:
    std::atomic<double> seconds;
    std::mutex lock; /* never held during a call, nor while waiting for the GIL */
    std::condition_variable changed;
    std::deque<intrusive_ptr<Collective>> queue;
    bool busy = false, closed = false;
    std::thread thread;

    void run(Collective &work, std::unique_lock<std::mutex> &guard)
    {
        busy = true;
        guard.unlock();
        if (work.timeout.count())
            tutti_comm_set_timeout(comm.get(), Seconds(work.timeout).count());
        const std::exception_ptr error = work.run(comm.get());
        if (work.timeout.count())
            tutti_comm_set_timeout(comm.get(), seconds);
        /* First, so that whoever has waited for it finds the lane free. */
        guard.lock();
        busy = false;
        if (closed || !queue.empty())
            changed.notify_all();
        guard.unlock();
        work.conclude(error);
    }

    void serve()
    {
        pthread_setname_np(pthread_self(), "tutti-calls");
        for (;;) {
            std::unique_lock guard(lock);
            changed.wait(guard, [this] { return queue.empty() ? closed : !busy; });
            if (queue.empty())
                return;
            const intrusive_ptr<Collective> work = std::move(queue.front());
            queue.pop_front();
            run(*work, guard);
        }
    }
};

} // namespace tutti
