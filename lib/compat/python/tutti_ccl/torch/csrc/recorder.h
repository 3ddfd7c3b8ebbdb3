/* The process's latest calls, for releases of PyTorch whose flight recorder is closed to others. */
#pragma once

#include "calls.h"

#include <torch/csrc/distributed/c10d/Utils.hpp>
#include <torch/csrc/distributed/c10d/Work.hpp>
#include <torch/csrc/profiler/combined_traceback.h>

#include <mutex>

namespace tutti
{

/* A process group, as its calls' entries name it. */
struct Label {
    size_t id;
    std::string name, description;
    std::vector<uint64_t> ranks;
};

struct Shapes {
    c10::SmallVector<int64_t, 8> sizes; /* for each tensor, its dimensions' count and sizes */
    c10::SmallVector<at::ScalarType, 2> dtypes;

    void assign(const Tensors &tensors)
    {
        sizes.clear();
        dtypes.clear();
        for (const Tensor &tensor : tensors) {
            sizes.push_back(tensor.dim());
            sizes.append(tensor.sizes().begin(), tensor.sizes().end());
            dtypes.push_back(tensor.scalar_type());
        }
    }
};

/* Which call of its group it is. */
struct Header {
    std::shared_ptr<const Label> group;
    const char *title;
    c10d::OpType type;
    uint64_t collectives, transfers; /* so far, with this one */
    std::chrono::milliseconds timeout;
};

struct Entry {
    size_t id;
    Header header;
    Shapes inputs, outputs;
    std::shared_ptr<torch::CapturedTraceback> traceback;
    int64_t created, completed; /* nanoseconds of the calendar; the second is 0 until then */
    bool retired;
};

class Recorder
{
public:
    static Recorder &get()
    {
        static auto *const recorder = new Recorder;
        return *recorder;
    }

    /* Before the first call. */
    void turn_on()
    {
        capacity = std::max(
            0, c10d::getCvarInt({"TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE"}, 2000));
    }

    size_t begin(const Header &header, const Calls &calls)
    {
        if (capacity == 0)
            return 0;
        auto traceback = torch::CapturedTraceback::gather(true, false, false);
        const std::lock_guard guard(lock);
        Entry &entry = count < capacity ? entries.emplace_back() : entries[count % capacity];
        entry.id = count;
        entry.header = header;
        entry.inputs.assign(calls.inputs);
        entry.outputs.assign(calls.outputs);
        entry.traceback.swap(traceback);
        entry.created = now();
        entry.completed = 0;
        entry.retired = false;
        return count++;
    }

    void end(size_t id, bool succeeded)
    {
        if (capacity == 0)
            return;
        const std::lock_guard guard(lock);
        if (id + capacity < count)
            return;
        entries[id % capacity].retired = true;
        entries[id % capacity].completed = succeeded ? now() : 0;
    }

    std::vector<Entry> copy()
    {
        const std::lock_guard guard(lock);
        std::vector<Entry> all = entries;
        std::sort(all.begin(), all.end(), [](auto &a, auto &b) { return a.id < b.id; });
        return all;
    }

private:
    size_t capacity = 0;
    std::mutex lock;
    std::vector<Entry> entries; /* a ring */
    size_t count = 0;

    static int64_t now()
    {
        return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch())
            .count();
    }
};

} // namespace tutti
