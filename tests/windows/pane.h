/* A window of ints, with one more on each side that no access may touch. */
#pragma once

#include "messages/parcel.h"

typedef struct tt_pane {
    tutti_comm *comm;
    tutti_window *window;
    int *data;
    size_t count;
} tt_pane;

static inline void tt_mark(int *data, size_t count, int mark)
{
    for (size_t i = 0; i < count; i++)
        data[i] = tt_parcel_value(mark, i);
}

static inline void tt_check_mark(const int *data, size_t count, int mark)
{
    for (size_t i = 0; i < count; i++)
        TT_CHECKF(data[i] == tt_parcel_value(mark, i), "element %zu of %d is %d", i, mark, data[i]);
}

static inline tt_pane tt_pane_create(tutti_comm *comm, size_t count)
{
    int *memory;
    TT_OK(tutti_mem_alloc(comm, (count + 2) * sizeof(int), (void **)&memory));
    for (size_t i = 0; i < count + 2; i++)
        memory[i] = TT_UNTOUCHED;
    tt_pane pane = {comm, NULL, memory + 1, count};
    TT_OK(tutti_window_create(comm, pane.data, count * sizeof(int), &pane.window));
    return pane;
}

static inline void tt_pane_free(tt_pane pane)
{
    TT_CHECK(pane.data[-1] == TT_UNTOUCHED && pane.data[pane.count] == TT_UNTOUCHED);
    TT_OK(tutti_mem_free(pane.comm, pane.data - 1));
}

static inline void tt_pane_destroy(tt_pane pane)
{
    TT_OK(tutti_window_destroy(pane.window));
    tt_pane_free(pane);
}

/* `at` is in elements. The buffer is spoilt as soon as the put is over. */
static inline void tt_pane_put(tt_pane pane, int peer, size_t at, size_t count, int mark)
{
    tt_parcel p = {malloc((count + 1) * sizeof(int)), count, NULL};
    TT_CHECK(p.data);
    tt_mark(p.data, count, mark);
    TT_OK(tutti_put(p.data, count, TUTTI_INT32, peer, pane.window, at * sizeof(int), pane.comm,
                    NULL));
    tt_parcel_free(p);
}

static inline void tt_pane_get(tt_pane pane, int peer, size_t at, size_t count, int mark)
{
    tt_parcel p = {malloc((count + 1) * sizeof(int)), count, NULL};
    TT_CHECK(p.data);
    p.data[count] = TT_UNTOUCHED;
    TT_OK(tutti_get(p.data, count, TUTTI_INT32, peer, pane.window, at * sizeof(int), pane.comm,
                    NULL));
    tt_parcel_check(p, count, mark);
    free(p.data);
}
