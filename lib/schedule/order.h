#pragma once

#include "schedule/schedule.h"

/* Completes a schedule that has its steps, operands and links: joins lanes that share a link, and
 * derives waits, writers and final stores from who reads and writes each chunk. Returns false if
 * memory runs out. */
bool tt_schedule_order(tt_schedule *schedule, uint32_t last_lane, bool lanes_only);
