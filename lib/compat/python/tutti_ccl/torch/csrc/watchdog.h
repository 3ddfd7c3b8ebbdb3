/* Knows all groups' communicators on GPUs, and fails a held stream that the program is stuck
 * behind. */
#pragma once

#include "cuda.h"

namespace tutti
{

class Watchdog
{
public:
    /* In which the program's next call or wait may still raise the error. */
    std::atomic<double> grace_seconds = 5;

    static Watchdog &get()
    {
        static auto *const watchdog = new Watchdog;
        return *watchdog;
    }

    void watch(const std::shared_ptr<Gpu> &gpu)
    {
        const std::lock_guard guard(lock);
        gpus.push_back(gpu);
        /* ProcessGroupNCCL's values for leaving a failure to the program. */
        const std::string handling = c10d::getCvarString({"TORCH_NCCL_ASYNC_ERROR_HANDLING"}, "");
        if (handling != "0" && handling != "2" && !std::exchange(started, true))
            std::thread([this] { run(); }).detach();
    }

    /* Of the first stream that it has failed, or empty. */
    std::string cause()
    {
        const std::lock_guard guard(lock);
        return first_cause;
    }

    bool has_told_of_a_hold()
    {
        const auto all = living();
        return std::any_of(all.begin(), all.end(),
                           [](auto &gpu) { return gpu->has_told() && gpu->is_busy(); });
    }

    /* Any group's calls may wait behind a held one. They go first, lest they use its output. */
    void give_up()
    {
        auto all = living();
        std::stable_partition(all.begin(), all.end(), [](auto &gpu) { return !gpu->status(); });
        for (const auto &gpu : all)
            gpu->give_up();
    }

private:
    std::mutex lock;
    std::vector<std::weak_ptr<Gpu>> gpus;
    std::string first_cause;
    bool started = false;

    std::vector<std::shared_ptr<Gpu>> living()
    {
        std::vector<std::shared_ptr<Gpu>> all;
        const std::lock_guard guard(lock);
        for (const auto &kept : gpus)
            if (auto gpu = kept.lock())
                all.push_back(std::move(gpu));
        gpus.assign(all.begin(), all.end());
        return all;
    }

    void run()
    {
        pthread_setname_np(pthread_self(), "tutti-watchdog");
        for (;; std::this_thread::sleep_for(2 * slice)) {
            for (const auto &gpu : living()) {
                const std::lock_guard guard(lock);
                const std::string cause = gpu->fail_held_stream_after(Seconds(grace_seconds));
                if (first_cause.empty())
                    first_cause = cause;
            }
        }
    }
};

} // namespace tutti
