#include "posix/descriptor.h"

#include "ports/platform.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

/* Linux's default ceiling. Untouched pages of the table take no memory. */
enum { MAX_DESCRIPTORS = 1 << 20 };

static _Atomic uint64_t owned[MAX_DESCRIPTORS / 64];
unsigned tt_forks;

static void close_in_child(void)
{
    tt_forks++;
    for (int word = 0; word < MAX_DESCRIPTORS / 64; word++) {
        /* Relaxed: the child has only this thread. */
        if (atomic_load_explicit(&owned[word], memory_order_relaxed) == 0)
            continue;
        for (uint64_t bits = atomic_exchange(&owned[word], 0); bits; bits &= bits - 1)
            close(64 * word + __builtin_ctzll(bits));
    }
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, close_in_child);
}

int tt_descriptor_own(int descriptor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (descriptor >= 0 && descriptor < MAX_DESCRIPTORS) {
        pthread_once(&once, watch_forks);
        atomic_fetch_or(&owned[descriptor / 64], UINT64_C(1) << descriptor % 64);
    }
    return descriptor;
}

void tt_descriptor_close(int *descriptor)
{
    if (*descriptor < 0)
        return;
    int saved = errno;
    if (*descriptor < MAX_DESCRIPTORS)
        atomic_fetch_and(&owned[*descriptor / 64], ~(UINT64_C(1) << *descriptor % 64));
    close(*descriptor);
    *descriptor = -1;
    errno = saved;
}

void tt_descriptors_expect(int count)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)count < limit.rlim_cur / 2)
        return;
    limit.rlim_cur = TT_MIN(limit.rlim_cur + (rlim_t)count, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
}
