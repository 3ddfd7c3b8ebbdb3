/* The critical path of one tile through a graph. */
#pragma once

#include "estimate/loads.h"

/* False if memory ran out. */
bool tt_path_find(tt_path *path, const tt_graph *graph, const tt_loads *loads,
                  const tt_weights *weights);
