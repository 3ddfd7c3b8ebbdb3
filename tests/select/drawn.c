#include "select/drawn.h"

#include "variant/variant.h"

static const struct {
    const char *name;
    int devices;
} machines[] = {{"dgx-h100", 8},     {"dgx-a100", 8}, {"dgx1-v100", 8},    {"pcie-8gpu", 8},
                {"mi300x", 8},       {"aws-p4d", 8},  {"aws-p5", 8},       {"ascend-910b", 8},
                {"cpu-ethernet", 1}, {"polaris", 4},  {"rtx4090-8gpu", 8}, {"gb200-nvl72", 72}};

static const char *const fabrics[] = {
    "fabric={kind: switch, latency: 2us}",
    "fabric={kind: fat_tree, latency: 2us, nodes_per_leaf: 2, oversubscription: 4}",
    "fabric={kind: rail, latency: 2us, nodes_per_leaf: 4, oversubscription: 4}",
    "fabric={kind: torus, latency: 2us}"};

tutti_status tt_draw(tt_drawn *d, uint64_t seed, int most_ranks, size_t most_bytes, tt_error *error)
{
    static const int counts[] = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32};
    static const tt_collective collectives[] = {
        TT_ALLREDUCE, TT_ALLREDUCE,      TT_ALLREDUCE, TT_REDUCE, TT_BROADCAST,
        TT_ALLGATHER, TT_REDUCE_SCATTER, TT_ALLTOALL,  TT_GATHER, TT_SCATTER};
    *d = (tt_drawn){.spare = seed};
    size_t machine;
    int nnodes;
    do {
        machine = tt_draw_below(d, TT_LENGTH(machines));
        nnodes = counts[tt_draw_below(d, TT_LENGTH(counts))];
    } while (nnodes * machines[machine].devices > most_ranks ||
             nnodes * machines[machine].devices < 2);
    const char *fabric = fabrics[tt_draw_below(d, TT_LENGTH(fabrics))];
    d->request.collective = collectives[tt_draw_below(d, TT_LENGTH(collectives))];
    uint64_t doublings = tt_draw_below(d, tt_log2_up(most_bytes / TT_KIB));
    d->request.bytes = (2 + tt_draw_below(d, 3)) * TT_KIB / 2 << doublings;
    snprintf(d->text, sizeof d->text, "%s --nodes %d --set '%s' --collective %s --sizes %zu",
             machines[machine].name, nnodes, fabric, tt_collectives[d->request.collective].name,
             d->request.bytes);
    tt_variant variant = {machines[machine].name, nnodes, .settings = &fabric, .nsettings = 1};
    return tt_variant_load(&d->topology, &variant, &(tt_provenance){0}, error);
}

const tt_algorithm *tt_draw_algorithm(tt_drawn *d)
{
    size_t count = 0;
    while (tt_algorithms[count])
        count++;
    for (;;) {
        const tt_algorithm *algorithm = tt_algorithms[tt_draw_below(d, count)];
        if (algorithm && tt_algorithm_serves(algorithm, d->request.collective))
            return algorithm;
    }
}
