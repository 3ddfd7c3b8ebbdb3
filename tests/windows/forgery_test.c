/* An origin that skips its own checks, as a faulty peer might. */
#include "api/windows.h"
#include "windows/pane.h"

#include <criterion/criterion.h>

typedef struct forgery {
    bool gets;
    size_t offset, count;
} forgery;

static void overrun(tt_rank *self)
{
    const forgery *f = self->job->argument;
    tt_pane pane = tt_pane_create(self->comm, 4);
    if (self->rank == 0) {
        int data[8] = {0};
        tt_window_ends *w;
        TT_OK(tt_window_look_up(pane.window, self->comm, "", &w, &(tt_error){0}));
        tt_pane_get(pane, 1, 0, 0, 0);
        w->ends[1].bytes = SIZE_MAX;
        tutti_status status = f->gets ? tutti_get(data, f->count, TUTTI_INT32, 1, pane.window,
                                                  f->offset, self->comm, NULL)
                                      : tutti_put(data, f->count, TUTTI_INT32, 1, pane.window,
                                                  f->offset, self->comm, NULL);
        TT_CHECK(!f->gets || (status != TUTTI_OK && data[0] == 0));
        tutti_signal(1, self->comm, NULL);
    } else {
        TT_FAILS(tutti_wait_signal(0, 1, self->comm, NULL), TUTTI_ERR_SYSTEM, "Protocol error");
    }
    tt_meet(self);
    TT_CHECK(tutti_window_destroy(pane.window) != TUTTI_OK);
    for (size_t i = 0; i < pane.count; i++)
        TT_CHECK(pane.data[i] == TT_UNTOUCHED);
    tt_pane_free(pane);
}

Test(forgery, the_target_keeps_accesses_within_its_window)
{
    static const size_t places[][2] = {{0, 5}, {16, 1}, {13, 1}, {SIZE_MAX - 4, 1}};
    TT_EACH_TRANSPORT (transport)
        for (size_t i = 0; i < 2 * TT_LENGTH(places); i++)
            TT_RUN(overrun, .nranks = 2, .transport = transport,
                   .argument = &(forgery){i % 2, places[i / 2][0], places[i / 2][1]});
}
