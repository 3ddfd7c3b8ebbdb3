#include "call/record.h"

#include "base/element.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

/* The simulator reads times of up to 10 s. */
#define LONGEST_NS 10000000000LL

/* One rank of the job, in all its communicators. It lasts as long as the process. */
typedef struct tt_recorder {
    struct tt_recorder *next;
    int rank;
    unsigned forks;
    uint32_t first_group;
    FILE *file;         /* NULL once a write has failed */
    double left;        /* when the program last left the library; 0 before its first call */
    const void *queuer; /* the thread whose calls are in a stream, or NULL */
} recorder;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static recorder *recorders;

/* Each line is flushed, so that the file is whole however the program ends. */
__attribute__((format(printf, 2, 3))) static void write_line(recorder *r, const char *format, ...)
{
    if (!r->file)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(r->file, format, arguments);
    va_end(arguments);
    if (fflush(r->file) != 0) {
        fprintf(stderr, "tutti: TUTTI_RECORD: rank %d cannot write any more\n", r->rank);
        fclose(r->file);
        r->file = NULL;
    }
}

/* Whole nanoseconds, since the program's locale may have a decimal comma. */
static void write_compute(recorder *r, double began)
{
    long long ns = r->left > 0 ? (long long)((began - r->left) * 1e9) : 0;
    for (; ns > 0; ns -= LONGEST_NS - 1)
        write_line(r, "- {compute: %lld ns}\n", TT_MIN(ns, LONGEST_NS - 1));
}

/* A launcher knows the rank. Otherwise a process with one rank is still that rank. */
static int rank_in_job(const tutti_comm *comm, int launched_as)
{
    if (launched_as >= 0)
        return launched_as;
    bool alone = recorders && !recorders->next && recorders->forks == tt_forks;
    bool same_group = alone && recorders->first_group == comm->calls->recorded_as;
    return alone && !same_group ? recorders->rank : comm->rank;
}

static tutti_status find_recorder(tutti_comm *comm, int rank, const char *folder, tt_error *error)
{
    recorder **r = &comm->context->recorder;
    for (*r = recorders; *r; *r = (*r)->next)
        if ((*r)->rank == rank && (*r)->forks == tt_forks)
            return TUTTI_OK;
    char path[PATH_MAX] = "";
    tt_append(path, sizeof path, "%s/rank-%d.yaml", folder, rank);
    FILE *file = mkdir(folder, 0777) == 0 || errno == EEXIST ? fopen(path, "we") : NULL;
    if (!file)
        return tt_fail_errno(error, "TUTTI_RECORD: cannot write %.300s", path);
    if (!(*r = malloc(sizeof(recorder)))) {
        fclose(file);
        return tt_fail_memory(error);
    }
    **r = (recorder){recorders, rank, tt_forks, comm->calls->recorded_as, .file = file};
    recorders = *r;
    write_line(recorders, "version: 1\nsteps:\n");
    return TUTTI_OK;
}

tutti_status tt_record_join(tutti_comm *comm, int launched_as, tt_error *error)
{
    const char *folder = tt_setting("TUTTI_RECORD");
    if (!folder)
        return TUTTI_OK;
    /* The children of one split have one key, but not one first member. */
    comm->calls->recorded_as =
        (uint32_t)tt_sign(comm->key, &comm->members->peer, sizeof comm->members->peer);
    pthread_mutex_lock(&lock);
    tutti_status status = comm->context->recorder
                              ? TUTTI_OK
                              : find_recorder(comm, rank_in_job(comm, launched_as), folder, error);
    if ((comm->recorded = status == TUTTI_OK)) {
        recorder *r = comm->context->recorder;
        write_line(r, "- {join: c%08x, size: %d, place: %d}\n", comm->calls->recorded_as,
                   comm->nranks, comm->rank);
        r->left = 0; /* setting up is not compute */
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* The elements of this rank's larger buffer. */
static size_t count_elements(const tutti_comm *comm, const tt_arguments *a)
{
    if (!a->uneven)
        return a->count * tt_collective_blocks(a->collective, comm->nranks);
    const tt_collective_info *info = &tt_collectives[a->collective];
    size_t most = 0;
    for (int side = 0; side < 2; side++) {
        tt_buffer_info buffer = side ? info->output : info->input;
        uint32_t blocks = tt_buffer_blocks(buffer, comm->rank, comm->nranks, a->root);
        size_t sum = 0;
        for (uint32_t block = 0; block < blocks; block++)
            sum += buffer.per_rank ? a->uneven[side].counts[block] : a->uneven[side].count;
        most = TT_MAX(most, sum);
    }
    return most;
}

/* What the rank has for each other in an alltoall, or else its own block. The replay puts those of
 * all ranks together, since in most calls no rank knows them all. */
static void write_blocks(FILE *file, const tutti_comm *comm, const tt_arguments *a)
{
    const tt_collective_info *info = &tt_collectives[a->collective];
    size_t width = tt_dtype_bytes(a->dtype);
    fputs(", blocks: [", file);
    if (info->input.per_rank && info->output.per_rank)
        for (int to = 0; to < comm->nranks; to++)
            fprintf(file, "%s%zu", to ? ", " : "", a->uneven[0].counts[to] * width);
    else
        fprintf(file, "%zu", a->uneven[info->input.per_rank].count * width);
    fputc(']', file);
}

/* `what` is the step's first key and its value. `a` is NULL for a fused call. */
static void write_call(tutti_comm *comm, const char *what, const char *more, const tt_arguments *a,
                       bool in_stream, bool in_group, const void *thread, double began)
{
    recorder *r = comm->context->recorder;
    comm->calls->awaits_group_end |= in_group && !in_stream;
    pthread_mutex_lock(&lock);
    write_compute(r, began);
    if (r->file) {
        fprintf(r->file, "- {%s, group: c%08x%s", what, comm->calls->recorded_as, more);
        if (a && a->uneven)
            write_blocks(r->file, comm, a);
        write_line(r, "}\n");
    }
    r->queuer = in_stream ? thread : r->queuer;
    r->left = tt_now();
    pthread_mutex_unlock(&lock);
}

void tt_record_call(tutti_comm *comm, const tt_arguments *a, bool in_stream, bool in_group,
                    const void *thread, double began)
{
    bool paired = tt_collective_is_paired(a->collective);
    size_t bytes = count_elements(comm, a) * tt_dtype_bytes(a->dtype);
    if (bytes == 0 && !paired && !a->uneven && a->collective != TT_BARRIER)
        return;
    char more[48] = "";
    if (paired || tt_collectives[a->collective].rooted)
        tt_append(more, sizeof more, ", %s: %d", paired ? "peer" : "root", a->root);
    if (in_stream || in_group)
        tt_append(more, sizeof more, ", overlap: true");
    char what[64];
    snprintf(what, sizeof what, "%s: %zu B", tt_collectives[tt_scheduled_as(a->collective)].name,
             TT_MAX(bytes, 1));
    write_call(comm, what, more, a, in_stream, in_group, thread, began);
}

void tt_record_fused(tutti_comm *comm, const tt_shape *s, bool in_stream, bool in_group,
                     const void *thread, double began)
{
    if (s->m == 0 || s->n == 0)
        return;
    char what[96], type[32];
    snprintf(what, sizeof what, "%s: [%zu, %zu, %zu]", tt_fused_name(s->collective), s->m, s->n,
             s->k);
    snprintf(type, sizeof type, ", type: %s", tt_dtypes[s->dtype].name);
    write_call(comm, what, type, NULL, in_stream, in_group, thread, began);
}

void tt_record_group_end(tutti_comm *comm, double began)
{
    if (!comm->calls->awaits_group_end)
        return;
    comm->calls->awaits_group_end = false;
    pthread_mutex_lock(&lock);
    write_compute(comm->context->recorder, began);
    write_line(comm->context->recorder, "- {wait: c%08x}\n", comm->calls->recorded_as);
    comm->context->recorder->left = tt_now();
    pthread_mutex_unlock(&lock);
}

void tt_record_stream_wait(const void *thread, double began)
{
    pthread_mutex_lock(&lock);
    for (recorder *r = recorders; r; r = r->next) {
        if (r->queuer != thread)
            continue;
        write_compute(r, began);
        write_line(r, "- {wait: all}\n");
        r->left = tt_now();
    }
    pthread_mutex_unlock(&lock);
}
