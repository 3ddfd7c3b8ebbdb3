/* The bytes on the fullest device of a training job. */
#pragma once

#include "sim/model/blocks.h"

typedef struct tt_memory_use {
    double weights, gradients, optimiser, activations, total;
} tt_memory_use;

tt_memory_use tt_training_memory(const tt_training *training, const tt_model_block *blocks);
