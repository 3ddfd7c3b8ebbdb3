/* PMIx, loaded at run time. It counts its users, so MPI may start and end before or after. */
#include "launchers/common.h"
#include "ports/platform.h"
#include "posix/signals.h"

#include <dlfcn.h>
#include <pmix.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define STORE "the launcher's PMIx server"

/* clang-format off */
#define FUNCTIONS(X) \
    X(Init) X(Finalize) X(Error_string) X(Publish) X(Lookup) X(Put) X(Commit) X(Fence_nb) X(Get)
/* clang-format on */

static struct {
#define FIELD(name) __typeof__(PMIx_##name) *name; // NOLINT(bugprone-macro-parentheses)
    FUNCTIONS(FIELD)
    pmix_proc_t self;
    pid_t process; /* that has started it, or 0 */
    unsigned handovers;
    _Atomic bool fencing;
    pmix_status_t fence_status;
} pmix;

static tutti_status check(pmix_status_t status, const char *call, tt_error *error)
{
    if (status == PMIX_SUCCESS)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_SYSTEM, "PMIx_%s failed: %s; TUTTI_COMM_ID does without it",
                   call, pmix.Error_string(status));
}

/* The launcher fails a job whose process leaves without this. PMIx may not start twice, not
 * even 5.0, whose next fence can hang. So it waits until the end. */
static void take_leave(void)
{
    if (pmix.process == getpid())
        pmix.Finalize(NULL, 0);
}

static tutti_status start(tt_error *error)
{
    /* Global, since its plug-ins expect to find it. */
    void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "%s", dlerror());
#define FIND(name)                                                                                 \
    if (!(pmix.name = (__typeof__(pmix.name))dlsym(library, "PMIx_" #name)))                       \
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "libpmix lacks PMIx_" #name);
    FUNCTIONS(FIND)
    /* Its thread must take none of the program's signals. */
    sigset_t before = tt_signals_block();
    pmix_status_t status = pmix.Init(&pmix.self, NULL, 0);
    tt_signals_restore(&before);
    if (status != PMIX_SUCCESS)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "PMIx_Init failed: %s",
                       pmix.Error_string(status));
    pmix.process = getpid();
    atexit(take_leave);
    return TUTTI_OK;
}

static tutti_status take_id(pmix_value_t *value, tutti_id *id, tt_error *error)
{
    char *text = value->type == PMIX_STRING ? value->data.string : NULL;
    tutti_status status = tt_id_parse(text, STORE, id, error);
    free(text);
    return status;
}

/* A published name shows at once, and needs no fence. */
static tutti_status by_name(tt_handover *h, const pmix_info_t *entry, tt_error *error)
{
    if (h->rank == 0)
        return check(pmix.Publish(entry, 1), "Publish", error);
    for (double pause = 0;;) {
        pmix_pdata_t found = {0};
        memcpy(found.key, entry->key, sizeof found.key);
        pmix_status_t status = pmix.Lookup(&found, 1, NULL, 0);
        if (status == PMIX_SUCCESS && found.value.type != PMIX_UNDEF)
            return take_id(&found.value, &h->id, error);
        TT_TRY(check(status == PMIX_ERR_NOT_FOUND ? PMIX_SUCCESS : status, "Lookup", error));
        TT_TRY(tt_await_id(h, &pause, error));
    }
}

static void end_fence(pmix_status_t status, void *unused)
{
    (void)unused;
    pmix.fence_status = status;
    pmix.fencing = false;
}

static tutti_status fence(const tt_handover *h, tt_error *error)
{
    static const pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                        .value = {.type = PMIX_BOOL, .data.flag = true}};
    /* After a timeout the last fence is still open, and this call goes on with it. */
    if (!atomic_exchange(&pmix.fencing, true)) {
        pmix_status_t status = pmix.Fence_nb(NULL, 0, &collect, 1, end_fence, NULL);
        if (status != PMIX_SUCCESS)
            end_fence(status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status, NULL);
    }
    for (double pause = 0; pmix.fencing;)
        TT_TRY(tt_await_barrier(h, &pause, error));
    return check(pmix.fence_status, "Fence", error);
}

static tutti_status by_fence(tt_handover *h, pmix_info_t *entry, tt_error *error)
{
    if (h->rank == 0 && !pmix.fencing) {
        TT_TRY(check(pmix.Put(PMIX_GLOBAL, entry->key, &entry->value), "Put", error));
        TT_TRY(check(pmix.Commit(), "Commit", error));
    }
    TT_TRY(fence(h, error));
    pmix_proc_t first = pmix.self;
    first.rank = 0;
    pmix_value_t *value;
    TT_TRY(check(pmix.Get(&first, entry->key, NULL, 0, &value), "Get", error));
    tutti_status status = take_id(value, &h->id, error);
    free(value);
    return status;
}

tutti_status tt_hand_over_pmix(tt_handover *handover, tt_error *error)
{
    if (!pmix.process)
        TT_TRY(start(error));
    if (pmix.process != getpid())
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "PMIx does not work in a forked child");
    tt_id_text id = tt_id_format(&handover->id);
    pmix_info_t entry = {.value = {.type = PMIX_STRING, .data.string = id.text}};
    snprintf(entry.key, sizeof entry.key, "tutti.%s.%u", pmix.self.nspace, pmix.handovers);
    /* Slurm's server publishes no names. */
    TT_TRY(getenv("OMPI_COMM_WORLD_RANK") ? by_name(handover, &entry, error)
                                          : by_fence(handover, &entry, error));
    pmix.handovers++;
    return TUTTI_OK;
}
