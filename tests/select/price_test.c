#include "algorithms/algorithm.h"

#include <criterion/criterion.h>
#include <math.h>

static void compare(const tt_algorithm *algorithm, tt_request request)
{
    static const tt_figures figures = {.launch = 1e-6, .memory = 1e-9};
    tt_price price = {request.layout, &figures,         request.collective, TT_MIB,
                      TT_MIB,         request.channels, .halvings = 0};
    tt_schedule schedule;
    tt_error error;
    tt_limit limit;
    if (!tt_algorithm_price(algorithm, &price) ||
        tt_algorithm_build(algorithm, request, &schedule, &error) != TUTTI_OK ||
        (int)schedule.chunks_per_block != price.chunks || (int)schedule.widest != price.widest ||
        !isfinite(tt_price_seconds(&price, &limit)))
        cr_assert_fail("%s %s on %d ranks in %d nodes, %d channels", algorithm->name,
                       tt_collectives[request.collective].name, request.nranks,
                       request.layout->nnodes, request.channels);
    tt_schedule_free(&schedule);
}

static void compare_all(const tt_node_layout *layout)
{
    for (const tt_algorithm *const *entry = tt_algorithms; *entry; entry++)
        for (tt_collective c = 0; c <= TT_BARRIER; c++)
            for (int channels = 1; channels <= ((*entry)->multichannel ? 3 : 1); channels += 2)
                if (tt_algorithm_serves(*entry, c))
                    compare(*entry, (tt_request){c, .nranks = layout->nranks, .channels = channels,
                                                 .layout = layout});
}

Test(prices, every_algorithm_has_one_with_the_cut_of_its_schedule)
{
    for (int nranks = 1; nranks <= 40; nranks++) {
        for (int each = 1; each <= 64; each *= 4) {
            int labels[40];
            for (int rank = 0; rank < nranks; rank++)
                labels[rank] = rank / each;
            tt_node_layout layout;
            tt_error error;
            cr_assert_eq(tt_layout_init(&layout, nranks, labels, nranks, &error), TUTTI_OK);
            compare_all(&layout);
            tt_layout_free(&layout);
        }
    }
}
