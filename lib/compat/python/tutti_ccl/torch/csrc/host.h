/* A process group's part on the host. */
#pragma once

#include "messages.h"
#include "nested.h"

namespace tutti
{

class Host
{
public:
    /* All ranks of `comm` make it together. */
    Host(const Comm &comm, Seconds timeout) : lane(comm, timeout), nested(twin_of(comm), timeout)
    {
        check(tutti_comm_set_interrupt(comm.get(), is_interrupted, nullptr));
    }

    Seconds timeout() const
    {
        return lane.timeout();
    }

    void set_timeout(Seconds timeout)
    {
        lane.set_timeout(timeout);
        nested.lane.set_timeout(timeout);
    }

    void start(const intrusive_ptr<Collective> &work, bool blocking)
    {
        messages.reap();
        Scope &scope = Scope::current();
        if (scope.name && tutti_comm_size(lane.comm.get()) > 1) {
            work->name = name_after(scope.name, ++scope.calls);
            work->stamp = HostWork::clock;
            nested.submit(work);
        } else {
            work->stamp = take_turn();
            work->name = name_after(0, ++in_order);
            lane.submit(work, blocking);
        }
        if (!blocking)
            return;
        raise_interrupt();
        work->wait(kNoTimeout);
    }

    /* For what not all ranks do, and so does not count as a call. */
    void run_aside(const intrusive_ptr<Collective> &work)
    {
        lane.submit(work, true);
        raise_interrupt();
        work->wait(kNoTimeout);
    }

    /* For a collective that matches by its order. One from a callback that has no name, as on a
     * future that the program made, has an order only if the program has made no other meanwhile.
     */
    uint64_t take_turn()
    {
        if (!HostWork::completing || tutti_comm_size(lane.comm.get()) == 1)
            return latest = ++HostWork::clock;
        if (latest <= HostWork::completing)
            return HostWork::clock;
        abort();
        fail(TUTTI_ERR_USAGE,
             "a collective in this callback races with the program's later ones, so ranks could "
             "mix them up. Make it on CPU tensors, in a callback of get_future() or of its then()");
    }

    intrusive_ptr<Message> transfer(const Header &header, Calls &&calls, const Tensor &tensor,
                                    int peer, int tag)
    {
        /* A message that is shorter than its receive leaves the rest as it is. */
        void *data =
            calls.address(tensor, header.type == c10d::OpType::SEND ? Calls::READ : Calls::BOTH);
        calls.outputs = {tensor};
        auto message = make_intrusive<Message>(header, std::move(calls));
        message->start(lane.comm.get(), data, {peer, tag, tensor.nbytes()}, timeout());
        messages.keep(message);
        return message;
    }

    void monitored_barrier(milliseconds patience, bool names_all)
    {
        const int tag = FIRST_FREE_TAG + int(barriers++ % (1 << 30));
        tutti::monitored_barrier(nested.lane.comm.get(), tag, patience, timeout(), names_all);
    }

    tutti_status status() const
    {
        return tutti_comm_query(lane.comm.get(), nullptr);
    }

    void abort()
    {
        tutti_comm_abort(lane.comm.get());
        tutti_comm_abort(nested.lane.comm.get());
    }

    /* An idle rank just leaves, since its abort would fail the others' last calls. */
    void close(bool patient)
    {
        if (!patient && !(lane.is_idle() && nested.is_idle()))
            abort();
        lane.close();
        nested.close();
        messages.close(patient);
    }

private:
    Lane lane;
    Nested nested;
    Messages messages;
    std::atomic<uint64_t> in_order = 0, barriers = 0; /* calls so far */
    std::atomic<uint64_t> latest = 0;                 /* stamp of a call from outside callbacks */

    static Comm twin_of(const Comm &comm)
    {
        tutti_comm *twin;
        check(tutti_comm_split(comm.get(), 0, 0, &twin));
        return own(twin);
    }
};

} // namespace tutti
