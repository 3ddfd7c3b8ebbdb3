/* An input is a workload file. What is read must be safe to replay, and is taken through matching.
 */
#include "check.h"
#include "sim/matching.h"

#include <string.h>

enum { RANKS = 8, MOST_STEPS = 1000 };

static void check_refusal(const tt_error *error)
{
    if (error->status != TUTTI_ERR_ARGUMENT || strpbrk(error->text, "\033\n"))
        abort();
}

static void post_all(const tt_workload *workload)
{
    tt_matcher matcher = {workload, .classes = &(tt_rank_classes){0}};
    tt_usual_seat usual[RANKS] = {0};
    const tt_program *program = workload->programs.items;
    for (size_t i = 0; i < TT_MIN(program->actions.count, MOST_STEPS) * RANKS; i++) {
        const tt_action *action = &program->actions.items[i / RANKS];
        tt_queue *queue;
        if (action->kind == TT_DO_COMPUTE || action->kind == TT_DO_WAIT)
            continue;
        if (action->bytes == 0 || tt_matcher_post(&matcher, (int)(i % RANKS), &usual[i % RANKS],
                                                  action, &queue, &(tt_error){0}) != TUTTI_OK)
            abort();
        for (int seat = 0; queue && seat < queue->nseats; seat++)
            if (queue->seats[seat].rank < 0 || queue->seats[seat].rank >= RANKS)
                abort();
        while (queue && tt_queue_ready(queue))
            tt_queue_pop(queue);
    }
    tt_matcher_free(&matcher);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tt_workload workload;
    tt_error error;
    tt_workload_site site = {RANKS, 4};
    if (tt_workload_load(&workload, tt_file_with(data, size), site, &error) == TUTTI_OK)
        post_all(&workload);
    else
        check_refusal(&error);
    tt_workload_free(&workload);
    return 0;
}
