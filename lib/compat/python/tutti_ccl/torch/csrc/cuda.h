/* Calls on CUDA tensors. Waiting orders streams, and does not hold up the CPU. It goes through
 * PyTorch's generic streams and events, so it compiles without CUDA's headers.
 *
 * A failed call holds its stream until an abort, so nothing here waits for an event without also
 * asking the communicator, and nothing aborts without the program's knowing. */
#pragma once

#include "work.h"

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <dlfcn.h>

namespace tutti
{

template <typename Function> Function *loaded_function(const char *file, const char *name)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    void *function = library ? dlsym(library, name) : nullptr;
    if (!function)
        fail(TUTTI_ERR_UNSUPPORTED, "CUDA tensors need ", name, " of ", file);
    return reinterpret_cast<Function *>(function);
}

/* c10::cuda::CUDAStream::stream, whose class holds nothing but a c10::Stream. */
inline void *handle_of(const c10::Stream &stream)
{
    static auto *const get = loaded_function<void *(const c10::Stream *)>(
        "libc10_cuda.so", "_ZNK3c104cuda10CUDAStream6streamEv");
    return get(&stream);
}

/* The legacy stream is never captured, and to ask about it would spoil another's capture. */
inline bool is_capturing(const c10::Stream &stream)
{
    static auto *const ask =
        loaded_function<int(void *, int *)>("libcuda.so.1", "cuStreamIsCapturing");
    int status = 0;
    return handle_of(stream) && ask(handle_of(stream), &status) == 0 && status != 0;
}

inline c10::impl::VirtualGuardImpl cuda()
{
    return c10::impl::VirtualGuardImpl(at::kCUDA);
}

/* The end of a launch. */
struct Mark {
    c10::Event event{at::kCUDA};
    bool captured = false; /* the event then means something only in that capture */
};

/* One communicator. A GPU runs its launches in order. */
class Gpu
{
public:
    const at::Device device;
    const c10::Stream side; /* for asynchronous calls */

    Gpu(Comm comm, at::Device device, Seconds timeout)
        : device(device), side(cuda().getStreamFromGlobalPool(device, false)), comm(std::move(comm))
    {
        set_timeout(timeout);
    }

    void set_timeout(Seconds timeout)
    {
        check(tutti_comm_set_timeout(comm.get(), timeout.count()));
    }

    /* A blocking call goes in the current stream. Any other forks from it, and `wait` joins. */
    std::shared_ptr<Mark> launch(const Calls &calls, bool blocking)
    {
        const c10::Stream current = cuda().getStream(device), stream = blocking ? current : side;
        const c10::StreamGuard inside(stream);
        auto mark = std::make_shared<Mark>();
        const std::lock_guard guard(launching);
        if (!blocking) {
            c10::Event fork(at::kCUDA);
            fork.record(current);
            fork.block(side);
        }
        calls.copy_in();
        telling([&] { calls.issue(comm.get(), handle_of(stream)); });
        calls.copy_back();
        /* Or the allocator would hand out their memory too early. */
        for (const Tensors *tensors : {&calls.inputs, &calls.outputs, &calls.staged})
            for (const Tensor &tensor : *tensors)
                cuda().recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
        mark->event.record(stream);
        mark->captured = is_capturing(stream);
        if (!mark->captured)
            latest = mark;
        return mark;
    }

    /* A stream carries no error, so the communicator is asked. */
    tutti_status status() const { return tutti_comm_query(comm.get(), nullptr); }

    void raise_failure()
    {
        telling([this] { check(status()); });
    }

    /* Waits on the CPU, or raises the error that holds it up. */
    void await(const Mark &mark, Seconds most = Seconds::max())
    {
        const auto began = Clock::now();
        while (!mark.event.query()) {
            raise_failure();
            run_signal_handlers();
            const Seconds waited = Clock::now() - began;
            if (waited >= most)
                fail(TUTTI_ERR_TIMEOUT, "timed out: the call was not over after ", most.count(),
                     " s of waiting");
            std::this_thread::sleep_for(std::min(waited / 8, slice / 5));
        }
    }

    void drain()
    {
        if (const auto mark = last_mark())
            await(*mark);
    }

    bool is_busy()
    {
        const auto mark = last_mark();
        bool busy = false;
        return error_of([&] { busy = mark && !mark->event.query(); }) || busy;
    }

    bool has_told() const { return told; }

    void abort()
    {
        told = true;
        tutti_comm_abort(comm.get());
    }

    /* An idle rank just leaves, since its abort would fail the others' last calls. */
    void give_up()
    {
        if (is_busy())
            abort();
    }

    /* For the watchdog. A program that waits behind a held call cannot hear of the failure, and an
     * abort would let its optimiser run on the undefined output. So the stream is made to fail.
     * Returns the cause, once. */
    std::string fail_held_stream_after(Seconds grace)
    {
        if (told || status() == TUTTI_OK)
            return {};
        failed_at = failed_at.value_or(Clock::now());
        if (Clock::now() - *failed_at < grace || std::exchange(timed_out, true))
            return {};
        std::string cause = tutti_last_error(nullptr);
        tutti_comm_set_timeout(comm.get(), grace.count() / 2);
        return cause;
    }

private:
    const Comm comm;
    std::mutex launching;           /* one thread uses a communicator at a time */
    std::shared_ptr<Mark> latest;   /* outside a capture */
    std::atomic<bool> told = false; /* the program has aborted, or met the failure */
    std::optional<Clock::time_point> failed_at;
    bool timed_out = false;

    std::shared_ptr<Mark> last_mark()
    {
        const WithoutGil released;
        const std::lock_guard guard(launching);
        return latest;
    }

    /* For an action whose error reaches the program. */
    template <typename Action> void telling(Action &&action)
    {
        if (const std::exception_ptr error = error_of(action)) {
            told = told || status() != TUTTI_OK;
            std::rethrow_exception(error);
        }
    }
};

class GpuWork final : public Work
{
public:
    using Work::Work;

    const Calls &parts() const { return calls; }

    /* For the profiler and the flight recorder, that is its end. */
    void launched(const std::shared_ptr<Gpu> &on, std::shared_ptr<Mark> at)
    {
        gpu = on;
        mark = std::move(at);
        calls.forget();
        end(nullptr);
    }

    /* A failed call never ends, but counts as over. What follows it must then be held too. */
    bool isCompleted() override
    {
        if (!mark)
            return false;
        if (!mark->captured && mark->event.query())
            return true;
        if (!exception())
            return false;
        synchronize();
        return true;
    }

    bool isSuccess() const override { return !exception(); }

    std::exception_ptr exception() const override
    {
        const auto on = gpu.lock();
        return on ? error_of([&] { check(on->status()); }) : nullptr;
    }

    void synchronize() override
    {
        if (!mark)
            fail(TUTTI_ERR_USAGE, "cannot wait for a call inside its coalescing block");
        const c10::Stream current = cuda().getStream({at::kCUDA, mark->event.device_index()});
        if (!mark->captured || is_capturing(current))
            mark->event.block(current);
        c10d::Work::synchronize();
    }

    bool wait(milliseconds timeout) override
    {
        const WithoutGil released;
        synchronize();
        const auto on = gpu.lock();
        if (on && timeout > kNoTimeout && !mark->captured)
            on->await(*mark, timeout);
        if (on)
            on->raise_failure();
        return true;
    }

    void abort() override
    {
        if (const auto on = gpu.lock())
            on->abort();
    }

    /* It is complete at once, and makes the streams of those who use it wait. */
    intrusive_ptr<Future> getFuture() override
    {
        const auto on = gpu.lock();
        if (!on)
            fail(TUTTI_ERR_USAGE, "a call has no future inside its coalescing block, or after its "
                                  "group has been destroyed");
        on->raise_failure();
        auto future = make_intrusive<Future>(c10::ListType::ofTensors(), std::vector{on->device});
        const c10::StreamGuard inside(on->side);
        mark->event.block(on->side);
        future->markCompleted(calls.outputs);
        return future;
    }

private:
    std::weak_ptr<Gpu> gpu;
    std::shared_ptr<Mark> mark; /* none until its coalescing block ends */
};

} // namespace tutti
