/* One node as an importer finds it, with gaps where its file gives no figure. */
#pragma once

#include "toolkit/import/hardware.h"
#include "toolkit/import/import.h"

enum { TT_MAX_PARTS = 4096 };

/* A hub switches the devices' own links, as an NVSwitch does. */
typedef enum tt_role { TT_AS_DEVICE, TT_AS_HUB, TT_AS_BRIDGE, TT_AS_CPU, TT_AS_NIC } tt_role;

typedef struct tt_part {
    tt_role role;
    long order;             /* numbers it among its like; ties go by when it was added */
    double rate;            /* of a NIC; 0 if unknown */
    uint32_t group, member; /* set when the sketch is written */
} tt_part;

typedef struct tt_wire {
    uint32_t a, b;
    uint32_t count; /* of the devices' own links; 0 for PCIe */
    double rate;    /* of PCIe; 0 if unknown */
} tt_wire;

/* Start with {import}. A failure to add sticks, and tt_sketch_finish reports it. */
typedef struct tt_sketch {
    tt_import *import;
    const tt_hardware *hardware;
    TT_VECTOR(tt_part) parts;
    TT_VECTOR(tt_wire) wires;
    bool overfull;
} tt_sketch;

uint32_t tt_sketch_add(tt_sketch *sketch, tt_part part);
void tt_sketch_join(tt_sketch *sketch, tt_wire wire);

/* If `status` is a success, builds the document, with all CPUs joined and one switch for a fabric.
 * Frees the sketch in any case. */
tutti_status tt_sketch_finish(tt_sketch *sketch, tutti_status status);
