/* Names for the callbacks of a collective's future, and for the calls that they make, which are the
 * same on all ranks. _futures.py says which callback is which. */
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <utility>
#include <vector>

namespace tutti
{

/* SplitMix64's finaliser (Steele, Lea and Flood, 2014). */
inline uint64_t name_after(uint64_t parent, uint64_t position)
{
    uint64_t bits = parent + position * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Of a group. */
struct Members {
    const uint64_t name;               /* random */
    const std::vector<uint64_t> ranks; /* in the world */
    std::vector<uint64_t> sorted = ranks;

    Members(uint64_t name, std::vector<uint64_t> all) : name(name), ranks(std::move(all))
    {
        std::sort(sorted.begin(), sorted.end());
    }

    bool include(const Members &other) const
    {
        return this == &other || std::includes(sorted.begin(), sorted.end(), other.sorted.begin(),
                                               other.sorted.end());
    }
};

/* Orders this process's calls. A callback, and what it calls, has the stamp of its first ancestor.
 */
inline uint64_t next_stamp()
{
    static std::atomic<uint64_t> clock;
    return ++clock;
}

/* A call, or a callback that descends from one. */
struct Lineage {
    uint64_t name = 0, stamp = 0;
    std::shared_ptr<const Members> members; /* the ranks that know it by that name */
    uint64_t thens = 0, others = 0;         /* callbacks so far; under the GIL */

    /* A rank that alone logs with add_done_callback must not shift the positions of `then`. */
    Lineage next_callback(bool by_then)
    {
        return {name_after(name, by_then ? 2 * ++thens : 2 * ++others + 1), stamp, members};
    }
};

/* While it lasts, this thread is in that callback, or with none in one that has no name. */
class Scope
{
public:
    static inline thread_local Scope *current;
    const Lineage *const callback;

    explicit Scope(const Lineage *callback)
        : callback(callback), outer(std::exchange(current, this))
    {
    }
    Scope(const Scope &) = delete;
    ~Scope() { current = outer; }

    /* Ranks differ in which other groups they call, so each has its own count. */
    uint64_t name_a_call(const Members &group)
    {
        return name_after(name_after(callback->name, group.name), ++calls[group.name]);
    }

private:
    Scope *const outer;
    std::map<uint64_t, uint64_t> calls;
};

} // namespace tutti
