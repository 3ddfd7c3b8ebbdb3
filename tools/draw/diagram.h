/* A part of a topology, laid out in rows: devices or nodes, and the rest by distance from them. */
#pragma once

#include "topology/topology.h"

enum { TT_WHOLE_CLUSTER = -1 };

typedef struct tt_box {
    const tt_vertex *vertex; /* NULL for a whole node */
    int node;
    int row;         /* from the top; -1 if it is left out, since no link leads to it */
    double x, pitch; /* its centre and the room that it has, in a width of 1 */
} tt_box;

/* All links between two boxes. */
typedef struct tt_line {
    uint32_t a, b, count;
    double rate; /* their mean */
    double load; /* their greatest */
} tt_line;

typedef struct tt_diagram {
    TT_VECTOR(tt_box) boxes;
    TT_VECTOR(tt_line) lines;
    int nrows, base_row; /* that of the devices or nodes */
} tt_diagram;

/* Shows one node, or TT_WHOLE_CLUSTER. False if memory ran out; free the diagram in any case. */
bool tt_diagram_make(tt_diagram *diagram, const tt_topology *topology, int node,
                     const double *loads);
void tt_diagram_free(tt_diagram *diagram);
