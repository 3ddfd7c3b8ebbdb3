/* A rank that runs out of memory may fail, but must never choose otherwise than its peers. */
#include "load/algorithm.h"
#include "select/hosts.h"
#include "select/select.h"

#include <criterion/criterion.h>
#include <string.h>

static long countdown; /* the allocation that brings it to 0 fails */

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);

void *__wrap_malloc(size_t size)
{
    return --countdown == 0 ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return --countdown == 0 ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return --countdown == 0 ? NULL : __real_realloc(old, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Fails each allocation of a choice in turn. All answers must be `expected`, or like the first. */
static void fail_in_turn(const tt_topology *topology, const tt_plugins *plugins, bool asks_again,
                         char expected[400])
{
    long failing = 0;
    for (bool reached = true; reached;) {
        tt_selector selector = {32 * TT_KIB, true, .plugins = plugins->algorithms};
        tt_query query = {TT_ALLREDUCE, 64, false};
        tt_error error;
        char text[400];
        cr_assert_eq(tt_selector_init(&selector, topology, &error), TUTTI_OK);
        countdown = ++failing;
        tutti_status status = tt_select_explain(&selector, query, text, sizeof text, &error);
        reached = countdown <= 0;
        countdown = 0;
        if (status == TUTTI_ERR_SYSTEM && asks_again)
            status = tt_select_explain(&selector, query, text, sizeof text, &error);
        tt_selector_free(&selector);
        if (status == TUTTI_ERR_SYSTEM && !asks_again)
            continue;
        cr_assert_eq(status, TUTTI_OK, "allocation %ld: %s", failing, error.text);
        if (!*expected)
            memcpy(expected, text, sizeof text);
        cr_assert(strstr(text, "hub") && strcmp(text, expected) == 0, "allocation %ld: %s", failing,
                  text);
    }
    cr_assert_gt(failing, 100);
}

static void fail_each_allocation(const tt_seat seats[3])
{
    tt_topology topology = {0};
    tt_plugins plugins;
    tt_error error;
    setenv("TUTTI_PLUGINS", PLUGINS "/hub.so", 1);
    cr_assert_eq(tt_plugins_load(&plugins, &error), TUTTI_OK, "%s", error.text);
    cr_assert_eq(tt_hosts_topology(&topology, seats, 3, &error), TUTTI_OK);
    /* A process keeps a plug-in's proof, so asking again at once would hide its allocations. */
    char expected[400] = "";
    fail_in_turn(&topology, &plugins, false, expected);
    fail_in_turn(&topology, &plugins, true, expected);
    tt_topology_free(&topology);
}

Test(memory, no_lack_of_it_changes_a_choice_in_one_node)
{
    fail_each_allocation((tt_seat[3]){0});
}

Test(memory, no_lack_of_it_changes_a_choice_across_nodes)
{
    fail_each_allocation((tt_seat[3]){[2] = {.node = 2}});
}
