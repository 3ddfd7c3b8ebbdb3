#include "api/caller.h"

#include <string.h>

enum { MAX_IDS = 1 << 16 };

tutti_status tutti_id_create(tutti_id *id)
{
    if (!id)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "tutti_id_create: id is NULL");
    return tt_meeting_make_id(id, &tt_this_caller()->error);
}

tutti_status tutti_id_from_endpoint(tutti_id *id, const char *endpoint)
{
    if (!id || !endpoint)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "tutti_id_from_endpoint: %s is NULL",
                              id ? "endpoint" : "id");
    return tt_meeting_name_endpoint(id, endpoint, &tt_this_caller()->error);
}

static tutti_status check_arguments(const tutti_id *ids, size_t count, const char *const *endpoints,
                                    int nranks, int rank, int root, tt_error *error)
{
    TT_TRY(tt_check_rank("rank", rank, nranks, error));
    TT_TRY(tt_check_rank("root rank", root, nranks, error));
    if (!endpoints || (!ids && count > 0))
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_id_broadcast: %s is NULL",
                       endpoints ? "ids" : "endpoints");
    if (count > MAX_IDS)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_id_broadcast: count %zu is above %d",
                       count, MAX_IDS);
    for (int i = 0; i < nranks; i++) {
        if (!endpoints[i])
            return tt_fail(error, TUTTI_ERR_ARGUMENT, "the endpoint of rank %d is NULL", i);
        TT_TRY(tt_endpoint_check(endpoints[i], "tutti_id_broadcast", false, error));
    }
    /* A list that is wrong for this rank is found here, not by the next program to use it. */
    return rank == root ? TUTTI_OK
                        : tt_endpoint_check(endpoints[rank], "tutti_id_broadcast", true, error);
}

static tutti_status share(tt_meeting *meeting, tt_secret key, tutti_id *ids, uint64_t count,
                          int nranks, int rank, int root, tt_error *error)
{
    uint64_t *counts = calloc((size_t)nranks, sizeof count);
    tutti_status status = counts ? tt_meeting_gather(meeting, &count, sizeof count, counts,
                                                     (size_t)nranks * sizeof count, error)
                                 : tt_fail_memory(error);
    for (int i = 0; status == TUTTI_OK && i < nranks; i++)
        if (counts[i] != counts[root])
            status = tt_fail(error, TUTTI_ERR_MISMATCH,
                             "tutti_id_broadcast: rank %d expects %zu ids, but rank %d has %zu", i,
                             (size_t)counts[i], root, (size_t)counts[root]);
    free(counts);
    TT_TRY(status);
    size_t bytes = count * sizeof *ids;
    if (rank == root)
        tt_mask(ids, bytes, key);
    status = tt_meeting_gather(meeting, ids, rank == root ? bytes : 0, ids, bytes, error);
    if (rank == root || status == TUTTI_OK)
        tt_mask(ids, bytes, key);
    return status;
}

tutti_status tutti_id_broadcast(tutti_id *ids, size_t count, const char *const *endpoints,
                                int nranks, int rank, int root)
{
    tt_error error, *kept = &tt_this_caller()->error;
    tt_settings settings;
    TT_TRY(tt_caller_may_block(tt_this_caller(), "tutti_id_broadcast"));
    TT_TRY(check_arguments(ids, count, endpoints, nranks, rank, root, kept));
    TT_TRY(tt_settings_read(&settings, NULL, kept));
    tt_venue venue = {.endpoint = endpoints[root], .source = "tutti_id_broadcast", .host = root};
    tt_meeting *meeting;
    tt_secret key;
    tutti_status status =
        tt_meeting_enter(&meeting, &venue, nranks, rank, settings.timeout, &key, &error);
    if (status == TUTTI_OK)
        status = tt_meeting_leave(
            meeting, share(meeting, key, ids, count, nranks, rank, root, &error), &error);
    if (status != TUTTI_OK)
        *kept = error;
    return status;
}
