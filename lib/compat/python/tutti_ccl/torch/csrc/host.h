/* A process group's part on the host. */
#pragma once

#include "messages.h"
#include "nested.h"

namespace tutti
{

class Host
{
public:
    const std::shared_ptr<const Members> members;

    /* All ranks of `comm` make it together. */
    Host(const Comm &comm, const Members &all, Seconds timeout)
        : members(std::make_shared<Members>(all)), lane(comm, timeout),
          nested(twin_of(comm), timeout)
    {
        check(tutti_comm_set_interrupt(comm.get(), is_interrupted, nullptr));
    }

    Seconds timeout() const { return lane.timeout(); }

    void set_timeout(Seconds timeout)
    {
        lane.set_timeout(timeout);
        nested.lane.set_timeout(timeout);
    }

    void start(const intrusive_ptr<Collective> &work, bool blocking)
    {
        messages.reap();
        const Lineage *callback = Scope::current ? Scope::current->callback : nullptr;
        if (callback && members->ranks.size() > 1 && callback->members->include(*members)) {
            work->lineage = {Scope::current->name_a_call(*members), callback->stamp, members};
            nested.submit(work);
        } else {
            const uint64_t stamp = take_turn();
            work->lineage = {name_after(members->name, ++in_order), stamp, members};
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

    /* For a collective that matches by its order. Returns its stamp. One from a callback whose name
     * not all of this group know takes its parent's place in that order, if that is still free. */
    uint64_t take_turn()
    {
        const Lineage *callback = Scope::current ? Scope::current->callback : nullptr;
        const uint64_t stamp = callback ? callback->stamp : Callbacks::stamp;
        if (stamp == 0 || members->ranks.size() == 1)
            return latest = next_stamp();
        const WithoutGil released;
        if (Callbacks::get().await_those_before(stamp, timeout()) && latest <= stamp)
            return latest = stamp;
        abort();
        fail(
            TUTTI_ERR_USAGE,
            "a collective in this callback races with the program's later ones, so ranks could "
            "mix them up. Make it on CPU tensors, in a callback of a call that all its ranks make");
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
        const tutti_status first = tutti_comm_query(lane.comm.get(), nullptr);
        return first ? first : tutti_comm_query(nested.lane.comm.get(), nullptr);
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
    std::atomic<uint64_t> latest = 0; /* stamp of a call that matches by its order */

    static Comm twin_of(const Comm &comm)
    {
        tutti_comm *twin;
        check(tutti_comm_split(comm.get(), 0, 0, &twin));
        return own(twin);
    }
};

} // namespace tutti
