/* Proves that the schedules of all ranks together are well formed, cannot race or deadlock, and
 * give their collective's result. Time and memory grow with the chunks that the steps touch.
 *
 * The buffering model: until its receiver releases it, a message holds one cell of its link and
 * pins its step's lent operand. A step starts only when all its messages have arrived and all its
 * sends have a cell. A proof for some number of cells holds for any larger number.
 *
 * The proof is of one tile, and holds for any number of tiles and any window on each rank:
 * - Ranks agree on the cut, so they run the same tiles. Each direction of a link has one lane at
 *   each end and as many receives as sends, so a message is received in the tile that sent it.
 * - No lanes compete for a cell or a message, so a step that can start stays able to. A hang is
 *   then a cycle of steps that wait for each other, whatever the timing.
 * - What a step awaits outside its tile lies in an earlier one: its lane's last step, a cell, or
 *   room in the window. So no cycle leaves a tile.
 * - Tiles share no memory but scratch, which is reused only after its tile and pins are over. */
#pragma once

#include "schedule/schedule.h"
#include "toolkit/verify/verdict.h"

/* `schedules` has one entry a rank, each in or out of place. Only the lengths of their arrays are
 * trusted. Every transport has TT_MIN_DEPTH `cells`. A fault in the schedules gives
 * TUTTI_ERR_ARGUMENT and is explained; a job too large to prove gives TUTTI_ERR_UNSUPPORTED. */
tutti_status tt_verify(const tt_schedule *schedules, int nranks, uint32_t cells,
                       tt_verdict *verdict, tt_error *error);

/* Each rank chooses a call's placement for itself, so this proves both and every mix of them.
 * `placements` is out of place and in place, and one may be NULL. */
tutti_status tt_verify_placements(tt_schedule *const placements[2], int nranks, tt_verdict *verdict,
                                  tt_error *error);

/* Says for each step, rank after rank, how many messages in a row come before its end. */
tutti_status tt_number_rounds(const tt_schedule *schedules, int nranks, uint32_t *rounds,
                              tt_error *error);
