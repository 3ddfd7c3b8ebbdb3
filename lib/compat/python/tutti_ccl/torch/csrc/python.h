/* What the backend needs of the interpreter: its exceptions, its lock and its signals. */
#pragma once

#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include <tutti.h>

#include <chrono>
#include <csignal>
#include <sys/syscall.h>
#include <unistd.h>

namespace tutti
{

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/* A wait looks for signals this often. */
constexpr Seconds slice{0.05};

/* By status. It is set once and never freed, since threads may outlast the interpreter. */
inline PyObject *exception_classes;

/* A Python exception is the one kind that keeps its class on all ways out of PyTorch. */
[[noreturn]] inline void throw_pending_exception()
{
    python_error error;
    error.persist();
    throw error;
}

template <typename... Words> [[noreturn]] void fail(tutti_status status, const Words &...words)
{
    const std::string text = c10::str(words...);
    const py::gil_scoped_acquire gil;
    const py::object message = py::bytes(text).attr("decode")("utf-8", "replace");
    PyErr_SetObject(PyDict_GetItem(exception_classes, py::int_(int(status)).ptr()), message.ptr());
    throw_pending_exception();
}

/* For the call that this thread has just made. */
inline void check(tutti_status status)
{
    if (status != TUTTI_OK)
        fail(status, tutti_last_error(nullptr));
}

template <typename Action> std::exception_ptr error_of(Action &&action)
{
    try {
        action();
        return nullptr;
    } catch (const std::exception &) {
        return std::current_exception();
    }
}

/* For a wait that may come with the GIL: the backend's threads need it to free a tensor. */
class WithoutGil
{
public:
    WithoutGil()
    {
        if (Py_IsInitialized() && PyGILState_Check())
            released.emplace();
    }

private:
    std::optional<py::gil_scoped_release> released;
};

inline bool is_main_thread()
{
    return syscall(SYS_gettid) == getpid();
}

/* Throws what a handler raises. The caller must hold no lock, since a handler may do anything. */
inline void run_signal_handlers()
{
    if (!is_main_thread())
        return;
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0)
        throw_pending_exception();
}

/* Ctrl-C has ended a call on this thread, and has yet to raise. */
inline thread_local bool was_interrupted;

/* Whether a KeyboardInterrupt is due. It runs no handler, and so is safe in the middle of a call.
 */
inline int is_interrupted(void *)
{
    if (!is_main_thread())
        return false;
    const py::gil_scoped_acquire gil;
    const py::handle signals = PyDict_GetItemString(PyImport_GetModuleDict(), "_signal");
    if (!signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler")) ||
        !PyOS_InterruptOccurred())
        return false;
    return was_interrupted = true;
}

inline void raise_interrupt()
{
    if (!std::exchange(was_interrupted, false))
        return;
    PyErr_SetInterrupt();
    run_signal_handlers();
}

using Comm = std::shared_ptr<tutti_comm>;

inline Comm own(tutti_comm *comm)
{
    return {comm, tutti_comm_destroy};
}

} // namespace tutti
