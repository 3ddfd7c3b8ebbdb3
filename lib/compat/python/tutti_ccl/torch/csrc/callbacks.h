/* The threads on which futures complete, and so run their callbacks. A callback may wait for other
 * ranks or for another future, so none waits in line: each gets a thread. */
#pragma once

#include "python.h"

#include <condition_variable>
#include <deque>
#include <set>
#include <thread>

namespace tutti
{

class Callbacks
{
public:
    /* A forked child has none of its parent's threads. */
    static Callbacks &get()
    {
        static Callbacks *callbacks = [] {
            pthread_atfork(nullptr, nullptr, [] { callbacks = new Callbacks; });
            return new Callbacks;
        }();
        return *callbacks;
    }

    /* On one of these threads, its task's. */
    static inline thread_local uint64_t stamp;

    /* `of_call` is the stamp of the call whose callbacks the task runs, or 0. */
    void run(uint64_t of_call, std::function<void()> task)
    {
        const std::lock_guard guard(lock);
        tasks.emplace_back(of_call, std::move(task));
        stamps.insert(of_call);
        if (stamps.size() > threads) {
            std::thread([this] { serve(); }).detach();
            threads++;
        }
        posted.notify_one();
    }

    /* A thread that asks for the GIL after the interpreter's end takes the process with it. */
    void await_idle(Seconds most)
    {
        std::unique_lock guard(lock);
        ended.wait_for(guard, most, [this] { return stamps.empty(); });
    }

    /* Says whether the callbacks of earlier calls have returned in time. */
    bool await_those_before(uint64_t of_call, Seconds most)
    {
        of_call = stamp ? std::min(of_call, stamp) : of_call; /* this thread's own cannot return */
        std::unique_lock guard(lock);
        return ended.wait_for(guard, most,
                              [&] { return stamps.upper_bound(0) == stamps.lower_bound(of_call); });
    }

private:
    static constexpr Seconds patience{10}; /* of a thread without a task */
    std::mutex lock;
    std::condition_variable posted, ended;
    std::deque<std::pair<uint64_t, std::function<void()>>> tasks;
    std::multiset<uint64_t> stamps; /* of the tasks that wait or run */
    size_t threads = 0;

    void serve()
    {
        pthread_setname_np(pthread_self(), "tutti-futures");
        std::unique_lock guard(lock);
        while (posted.wait_for(guard, patience, [this] { return !tasks.empty(); })) {
            stamp = tasks.front().first;
            std::function<void()> task = std::move(tasks.front().second);
            tasks.pop_front();
            guard.unlock();
            error_of(task);
            task = nullptr;
            guard.lock();
            stamps.erase(stamps.find(stamp));
            ended.notify_all();
        }
        threads--;
    }
};

} // namespace tutti
