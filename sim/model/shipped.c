/* Well-known shapes. A test holds each to its published number of parameters. */
#include "base/util.h"
#include "sim/model/model.h"
#include "toolkit/text/text.h"

#include <string.h>

/* Layers, hidden size, MLP size, heads, key and value heads, head size and vocabulary come first.
 */
static const struct {
    const char *name;
    tt_model model;
} shapes[] = {
    {"gpt3-175b", {96, 12288, 49152, 96, 96, 128, 50257, .tied = true}},
    {"llama2-7b", {32, 4096, 11008, 32, 32, 128, 32000, .gated = true}},
    {"llama3.1-8b", {32, 4096, 14336, 32, 8, 128, 128256, .gated = true}},
    {"llama3.1-70b", {80, 8192, 28672, 64, 8, 128, 128256, .gated = true}},
    {"llama3.1-405b", {126, 16384, 53248, 128, 8, 128, 128256, .gated = true}},
    {"mixtral-8x7b",
     {32, 4096, 14336, 32, 8, 128, 32000, .gated = true, .experts = 8, .top_k = 2,
      .expert_ffn = 14336, .expert_step = 1}},
    {"deepseek-v3",
     {61, 7168, 18432, 128, 128, 192, 129280, .gated = true, .experts = 256, .top_k = 8,
      .expert_ffn = 2048, .shared_ffn = 2048, .dense_layers = 3, .expert_step = 1, .q_rank = 1536,
      .kv_rank = 512, .rope_dim = 64, .value_dim = 128}},
};

tutti_status tt_model_find_shipped(tt_model *model, const char *name, tt_error *error)
{
    char known[TT_ERROR_TEXT_BYTES] = "";
    for (size_t i = 0; i < TT_LENGTH(shapes); i++) {
        if (strcmp(name, shapes[i].name) == 0) {
            *model = shapes[i].model;
            return TUTTI_OK;
        }
        tt_append(known, sizeof known, " %s", shapes[i].name);
    }
    return tt_fail_in(error, name, 0, "neither a file nor a shipped model:%s", known);
}
