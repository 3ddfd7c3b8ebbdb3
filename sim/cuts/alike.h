/* Finds the vertices that have like surroundings, by colour refinement. */
#pragma once

#include "sim/cuts/network.h"

/* `colours` comes with what sets vertices apart besides their kinds and links. Afterwards those of
 * one colour look the same as far as a route through a fabric goes. False if memory ran out. */
bool tt_refine_colours(const tt_flow_network *network, uint64_t *colours);

/* Things of one colour. */
typedef struct tt_colour_class {
    uint32_t first, count;
} tt_colour_class;

/* Groups those of `count` things whose colour is not 0, the smallest class first. `classes` needs
 * room for `count`. False if memory ran out. */
bool tt_group_colours(const uint64_t *colours, size_t count, tt_colour_class *classes,
                      size_t *nclasses);
