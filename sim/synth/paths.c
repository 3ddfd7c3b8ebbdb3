#include "sim/synth/paths.h"

#include "algorithms/team.h"

enum { HELD_MESSAGES = 8, MOST_WIDEST = 16 };

/* Each rank starts with the next one, so that no rank is everyone's first. */
tutti_status tt_paths_open(tt_paths *p, int nranks, int chunks, tt_error *error)
{
    *p = (tt_paths){.nranks = nranks, .chunks = chunks};
    tt_trip *path = p->paths = calloc(tt_paths_count(p), sizeof *p->paths);
    if (!path)
        return tt_fail_memory(error);
    for (int distance = 1; distance < nranks; distance++)
        for (int from = 0; from < nranks; from++)
            for (int chunk = 0; chunk < chunks; chunk++)
                *path++ =
                    (tt_trip){1, .ranks = {(uint16_t)from, (uint16_t)((from + distance) % nranks)}};
    return TUTTI_OK;
}

void tt_paths_free(tt_paths *p)
{
    free(p->paths);
    p->paths = NULL;
}

int tt_paths_relayed(const tt_paths *p)
{
    int count = 0;
    TT_EACH_PATH (path, p)
        count += path->hops > 1;
    return count;
}

static tt_place chunk_of(tt_place buffer, const tt_paths *p, const tt_trip *path, int block)
{
    return tt_slice(buffer, block * p->chunks + (int)((path - p->paths) % p->chunks), 1);
}

/* Takes in what arrives by this hop. A chunk that goes on gets scratch of its own, so that no
 * receive ever waits. Its send is listed with the next hop's, in the same order of paths. */
static void receive_hop(tt_builder *b, const tt_request *r, int hop, int *held)
{
    const tt_paths *p = (const tt_paths *)r->algorithm;
    TT_EACH_PATH (path, p) {
        if (hop >= path->hops || path->ranks[hop + 1] != r->rank)
            continue;
        tt_place place = chunk_of(tt_output(b), p, path, path->ranks[0]);
        if (hop + 1 < path->hops) {
            place = tt_scratch(b, place);
            held[path - p->paths] = (int)place.index;
        }
        tt_move(b, tt_peer(path->ranks[hop], path->channels[hop]), place);
    }
}

static void send_hop(tt_builder *b, const tt_request *r, int hop, tt_place input, const int *held)
{
    const tt_paths *p = (const tt_paths *)r->algorithm;
    TT_EACH_PATH (path, p) {
        if (hop >= path->hops || path->ranks[hop] != r->rank)
            continue;
        tt_place place = chunk_of(input, p, path, path->ranks[path->hops]);
        if (hop > 0)
            place = (tt_place){TT_SCRATCH, (uint32_t)held[path - p->paths], 1, place.shape};
        tt_move(b, place, tt_peer(path->ranks[hop + 1], path->channels[hop]));
    }
}

static void build(tt_builder *b, const tt_request *r)
{
    const tt_paths *p = (const tt_paths *)r->algorithm;
    if (r->nranks != p->nranks) {
        tt_refuse(b, "it was made for %d ranks", p->nranks);
        return;
    }
    tt_cut(b, p->chunks, p->widest);
    /* In place, a receive would wait for the send of the block that it replaces. */
    tt_place input = r->in_place ? tt_scratch(b, tt_input(b)) : tt_input(b);
    tt_move(b, tt_input(b), input);
    int *held = tt_list(b, (int)tt_paths_count(p));
    for (int hop = 0; held && hop < TT_PATH_HOPS; hop++) {
        send_hop(b, r, hop, input, held);
        receive_hop(b, r, hop, held);
    }
    tt_move(b, tt_part(input, r->rank, r->nranks), tt_part(tt_output(b), r->rank, r->nranks));
}

/* A lane ends one tile before it starts the next, so each hop has a channel of its own while the
 * way has one left. */
static uint8_t channel_for(uint32_t channels, int hop)
{
    for (; hop > 0 && (channels & (channels - 1)); hop--)
        channels &= channels - 1;
    return (uint8_t)__builtin_ctz(channels);
}

void tt_paths_finish(tt_paths *p, const tt_ways *ways)
{
    int held = 0;
    TT_EACH_PATH (path, p) {
        for (int hop = 0; hop < path->hops; hop++)
            path->channels[hop] = channel_for(ways->ways.items[path->ways[hop]].channels, hop);
        held += path->hops - 1;
    }
    /* Smaller tiles keep the relays' scratch small enough for several to be under way. */
    p->widest = TT_MIN(1 + held / p->nranks / HELD_MESSAGES, MOST_WIDEST);
    p->algorithm = (tt_algorithm){.name = "synthesised",
                                  .summary = "a path for each chunk",
                                  .build = {[TT_ALLTOALL] = build},
                                  .nranks = p->nranks};
}
