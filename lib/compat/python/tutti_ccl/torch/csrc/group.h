/* A process group's communicators, which meet through PyTorch's store. The host's is made at once,
 * and a GPU's by the first call that needs it. */
#pragma once

#include "host.h"
#include "watchdog.h"

#include <torch/csrc/distributed/c10d/Store.hpp>

namespace tutti
{

using Store = intrusive_ptr<c10d::Store>;

inline Comm meet(const Store &store, const std::string &key, int rank, int size, at::Device device,
                 Seconds timeout, tutti_id &id)
{
    if (rank == 0) {
        check(tutti_id_create(&id));
        store->set(key, std::vector<uint8_t>(std::begin(id.bytes), std::end(id.bytes)));
    }
    std::vector<uint8_t> stored = store->get(key);
    stored.resize(sizeof id);
    memcpy(&id, stored.data(), sizeof id);
    const std::string name = device.is_cpu() ? "host" : device.str();
    tutti_config config = TUTTI_CONFIG_INIT;
    config.device = name.c_str();
    config.timeout = timeout.count();
    /* Whatever TUTTI_ON_FAILURE says: PyTorch uses a result without asking the communicator. */
    config.on_failure = "hold";
    tutti_comm *comm;
    check(tutti_comm_init(&comm, &id, size, rank, &config));
    return own(comm);
}

class Group
{
public:
    static constexpr int everyone = -1;
    const int rank, size;
    Host host;

    Group(const Comm &comm, const Members &members, Store store, Seconds timeout)
        : rank(tutti_comm_rank(comm.get())), size(tutti_comm_size(comm.get())),
          host(comm, members, timeout), store(std::move(store))
    {
    }

    static std::shared_ptr<Group> join(const Store &store, int rank,
                                       const std::vector<uint64_t> &global_ranks, Seconds timeout)
    {
        tutti_id id;
        const Comm comm =
            meet(store, "tutti", rank, int(global_ranks.size()), at::kCPU, timeout, id);
        /* A store may outlive its groups, whose names then return. None may find this one's id, and
         * no rank gets through the making of a group before rank 0 does. */
        if (rank == 0)
            store->deleteKey("tutti");
        const size_t name = std::hash<std::string_view>()({id.bytes, sizeof id});
        return make(comm, {name, global_ranks}, store, timeout);
    }

    /* A program that ends with calls running, as after an exception, must not wait for them. */
    static void leave_all()
    {
        std::unique_lock guard(all().lock);
        const auto groups = all().groups;
        guard.unlock();
        for (const auto &kept : groups)
            if (const auto group = kept.lock(); group && group->is_of_this_process())
                group->close(false);
        Callbacks::get().await_idle(Seconds(5));
    }

    bool is_of_this_process() const { return owner == getpid(); }

    /* Only these ranks call it, once this group's earlier calls are over. */
    std::shared_ptr<Group> derive(const Header &header, const std::vector<int> &ranks,
                                  Seconds timeout)
    {
        auto child = std::make_shared<Comm>();
        Calls calls(rank, size);
        calls.add([child, ranks](tutti_comm *comm, void *) {
            tutti_comm *made = nullptr;
            const tutti_status status =
                tutti_comm_subset(comm, ranks.data(), int(ranks.size()), &made);
            *child = own(made);
            return status;
        });
        host.run_aside(make_intrusive<Collective>(header, std::move(calls), false));
        std::vector<uint64_t> global_ranks;
        global_ranks.reserve(ranks.size());
        for (const int member : ranks)
            global_ranks.push_back(host.members->ranks[member]);
        std::unique_lock guard(lock);
        const uint64_t position = name_after(c10::get_hash(ranks), ++children[ranks]);
        guard.unlock();
        return make(*child, {name_after(host.members->name, position), global_ranks}, store,
                    timeout);
    }

    /* A GPU runs a communicator's calls one by one, so a lone send uses its pair's own. */
    std::shared_ptr<Gpu> gpu(at::Device device, int peer = everyone)
    {
        if (!device.is_cuda())
            fail(TUTTI_ERR_UNSUPPORTED, "Tutti takes CPU and CUDA tensors, not those on ", device);
        std::unique_lock guard(lock);
        Place &place = gpus[peer];
        guard.unlock();
        const std::lock_guard meeting(place.lock);
        if (!place.gpu) {
            const auto made = std::make_shared<Gpu>(meet_on(device, peer), device, host.timeout());
            Watchdog::get().watch(made);
            const std::lock_guard again(lock);
            place.gpu = made;
        }
        if (place.gpu->device != device)
            fail(TUTTI_ERR_UNSUPPORTED, "this rank of the group uses ", place.gpu->device,
                 ", so it cannot use ", device);
        return place.gpu;
    }

    void drain_collectives_on_gpu()
    {
        for (const auto &gpu : made(true))
            gpu->drain();
    }

    void set_timeout(Seconds timeout)
    {
        host.set_timeout(timeout);
        for (const auto &gpu : made())
            gpu->set_timeout(timeout);
    }

    tutti_status status()
    {
        for (const auto &gpu : made())
            if (const tutti_status failure = gpu->status())
                return failure;
        return host.status();
    }

    void abort()
    {
        host.abort();
        for (const auto &gpu : made())
            gpu->abort();
    }

    /* A failure on a GPU that is news to the program raises, and the stream stays held. */
    void close(bool patient)
    {
        const WithoutGil released;
        if (!patient || Watchdog::get().has_told_of_a_hold())
            Watchdog::get().give_up();
        for (const auto &gpu : made()) {
            if (patient && !gpu->has_told())
                gpu->drain();
            gpu->give_up();
        }
        host.close(patient);
    }

private:
    struct Place {
        std::mutex lock; /* held while it is made */
        std::shared_ptr<Gpu> gpu;
    };

    struct All {
        std::mutex lock;
        std::vector<std::weak_ptr<Group>> groups;
    };

    const Store store;
    const pid_t owner = getpid();
    std::mutex lock;
    std::map<int, Place> gpus; /* by peer */
    std::map<std::vector<int>, size_t> children;

    static All &all()
    {
        static auto *const all = new All;
        return *all;
    }

    static std::shared_ptr<Group> make(const Comm &comm, const Members &members, const Store &store,
                                       Seconds timeout)
    {
        auto group = std::make_shared<Group>(comm, members, store, timeout);
        const std::lock_guard guard(all().lock);
        auto &groups = all().groups;
        groups.erase(
            std::remove_if(groups.begin(), groups.end(), [](auto &g) { return g.expired(); }),
            groups.end());
        groups.push_back(group);
        return group;
    }

    std::vector<std::shared_ptr<Gpu>> made(bool only_everyones = false)
    {
        std::vector<std::shared_ptr<Gpu>> all;
        const std::lock_guard guard(lock);
        for (const auto &[peer, place] : gpus)
            if (place.gpu && (peer == everyone || !only_everyones))
                all.push_back(place.gpu);
        return all;
    }

    Comm meet_on(at::Device device, int peer)
    {
        tutti_id id;
        const std::string name = std::to_string(host.members->name);
        if (peer == everyone)
            return meet(store, name, rank, size, device, host.timeout(), id);
        const std::string key =
            c10::str(name, "/", std::min(rank, peer), "-", std::max(rank, peer));
        return meet(store, key, rank > peer, rank == peer ? 1 : 2, device, host.timeout(), id);
    }
};

} // namespace tutti
