/* The threads on which futures complete, and so run their callbacks. A callback may wait for other
 * ranks or for another future, so none waits in line: each gets a thread. */
#pragma once

#include "python.h"

#include <condition_variable>
#include <deque>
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

    void run(std::function<void()> task)
    {
        const std::lock_guard guard(lock);
        tasks.push_back(std::move(task));
        if (++unfinished > threads) {
            std::thread([this] { serve(); }).detach();
            threads++;
        }
        posted.notify_one();
    }

    /* A thread that asks for the GIL after the interpreter's end takes the process with it. */
    void await_idle(Seconds most)
    {
        std::unique_lock guard(lock);
        idle.wait_for(guard, most, [this] { return unfinished == 0; });
    }

private:
    static constexpr Seconds patience{10}; /* of a thread without a task */
    std::mutex lock;
    std::condition_variable posted, idle;
    std::deque<std::function<void()>> tasks;
    size_t threads = 0, unfinished = 0;

    void serve()
    {
        pthread_setname_np(pthread_self(), "tutti-futures");
        std::unique_lock guard(lock);
        while (posted.wait_for(guard, patience, [this] { return !tasks.empty(); })) {
            std::function<void()> task = std::move(tasks.front());
            tasks.pop_front();
            guard.unlock();
            error_of(task);
            task = nullptr;
            guard.lock();
            if (--unfinished == 0)
                idle.notify_all();
        }
        threads--;
    }
};

} // namespace tutti
