/* A buffer whose contents say which message it is, and its request. */
#pragma once

#include "support/ranks.h"

#include <stdlib.h>

enum { TT_SHORT = 100, TT_LONG = 300000, TT_UNTOUCHED = -7 };

typedef struct tt_parcel {
    int *data;
    size_t count;
    tutti_request *request;
} tt_parcel;

static inline int tt_parcel_value(int mark, size_t i)
{
    return mark * 1009 + (int)(i % 1000003);
}

static inline tt_parcel tt_parcel_send(tutti_comm *comm, size_t count, int peer, int tag, int mark)
{
    tt_parcel p = {malloc((count + 1) * sizeof(int)), count, NULL};
    TT_CHECK(p.data);
    for (size_t i = 0; i < count; i++)
        p.data[i] = tt_parcel_value(mark, i);
    tutti_request *request;
    TT_OK(tutti_isend(p.data, count, TUTTI_INT32, peer, tag, comm, &request));
    p.request = request;
    return p;
}

/* One more element than the receive has shows an overrun. */
static inline tt_parcel tt_parcel_expect(tutti_comm *comm, size_t count, int peer, int tag)
{
    tt_parcel p = {malloc((count + 1) * sizeof(int)), count, NULL};
    TT_CHECK(p.data);
    for (size_t i = 0; i <= count; i++)
        p.data[i] = TT_UNTOUCHED;
    TT_OK(tutti_irecv(p.data, count, TUTTI_INT32, peer, tag, comm, &p.request));
    return p;
}

static inline void tt_parcel_check(tt_parcel p, size_t count, int mark)
{
    for (size_t i = 0; i <= p.count; i++)
        TT_CHECKF(p.data[i] == (i < count ? tt_parcel_value(mark, i) : TT_UNTOUCHED),
                  "element %zu of message %d is %d", i, mark, p.data[i]);
}

/* Spoils the buffer, which shows if the library still reads it. */
static inline void tt_parcel_free(tt_parcel p)
{
    for (size_t i = 0; i < p.count; i++)
        ((volatile int *)p.data)[i] = -1;
    free(p.data);
}

static inline void tt_parcel_sent(tt_parcel p)
{
    TT_OK(tutti_request_wait(p.request, -1, NULL));
    tt_parcel_free(p);
}

static inline void tt_parcel_cancel(tt_parcel p)
{
    TT_OK(tutti_request_cancel(p.request));
    tt_parcel_free(p);
}

static inline tutti_message_info tt_parcel_received(tt_parcel p, size_t count, int mark)
{
    tutti_message_info info;
    TT_OK(tutti_request_wait(p.request, -1, &info));
    TT_CHECKF(info.count == count, "%zu elements came, not %zu", info.count, count);
    tt_parcel_check(p, count, mark);
    free(p.data);
    return info;
}

static inline void tt_parcel_receive(tutti_comm *comm, size_t count, int peer, int tag, int mark)
{
    tutti_message_info info =
        tt_parcel_received(tt_parcel_expect(comm, count, peer, tag), count, mark);
    TT_CHECK(info.peer == peer && info.tag == tag);
}

static inline int tt_next(const tt_rank *self)
{
    return (self->rank + 1) % self->nranks;
}

static inline int tt_previous(const tt_rank *self)
{
    return (self->rank + self->nranks - 1) % self->nranks;
}
