#include "sim/rank_classes.h"

#include "sim/party_solo.h"
#include "sim/refinement.h"

#include <search.h>

/* Past this, the graph would take more memory than the ranks that it saves. */
enum { MOST_TIES = 1 << 24 };

/* A port is the steps of one kind, group, range and peer: a rank meets one party in all of them. */
typedef struct port {
    size_t from, to; /* among the different steps */
} port;

typedef struct member {
    tt_party party;
    int rank;
    uint32_t port;
} member;

typedef struct survey {
    tt_solos *solos;
    const tt_workload *workload;
    bool ideal;
    tt_rank_classes *classes;
    tt_error error;

    TT_VECTOR(tt_action) steps; /* the different ones, port by port */
    TT_VECTOR(port) ports;
    TT_VECTOR(member) members;
    tt_coloured_graph graph;
} survey;

static int compare_ports(const tt_action *a, const tt_action *b)
{
    if (a->kind != b->kind)
        return TT_COMPARE(a->kind, b->kind);
    if (a->group != b->group)
        return TT_COMPARE(a->group, b->group);
    if (a->ranks.first != b->ranks.first)
        return TT_COMPARE(a->ranks.first, b->ranks.first);
    if (a->ranks.count != b->ranks.count)
        return TT_COMPARE(a->ranks.count, b->ranks.count);
    return a->kind == TT_DO_CALL ? 0 : TT_COMPARE(a->peer, b->peer);
}

static int compare_steps(const void *left, const void *right)
{
    const tt_action *a = left, *b = right;
    int order = compare_ports(a, b);
    if (order || a->kind == TT_DO_COMPUTE)
        return order;
    uint64_t x[] = {a->collective, (uint64_t)a->peer, a->bytes, (uintptr_t)a->pattern};
    uint64_t y[] = {b->collective, (uint64_t)b->peer, b->bytes, (uintptr_t)b->pattern};
    return memcmp(x, y, sizeof x);
}

static void keep(void *step)
{
    (void)step;
}

static bool list_steps(survey *s)
{
    const tt_program *program = s->workload->programs.items;
    void *seen = NULL;
    bool listed = true;
    for (size_t i = 0; i < program->actions.count && listed; i++) {
        const tt_action *step = &program->actions.items[i];
        if (step->kind == TT_DO_WAIT && step->ranks.count == 0)
            continue;
        const tt_action **first = tsearch(step, &seen, compare_steps);
        listed = first && step->kind != TT_DO_FUSED && (*first != step || TT_PUSH(s->steps, *step));
    }
    tdestroy(seen, keep);
    return listed && s->steps.count > 0;
}

static bool list_ports(survey *s)
{
    tt_action *steps = s->steps.items;
    qsort(steps, s->steps.count, sizeof *steps, compare_steps);
    for (size_t from = 0, to = 1; from < s->steps.count; to++) {
        if (to < s->steps.count && compare_ports(&steps[from], &steps[to]) == 0)
            continue;
        if (!TT_PUSH(s->ports, (port){from, to}))
            return false;
        from = to;
    }
    return s->ports.count * (size_t)s->workload->nranks <= MOST_TIES;
}

static bool add_rank(survey *s, int rank)
{
    const tt_scenario *scenario = s->solos->scenario;
    const tt_vertex *device = &scenario->topology.vertices.items[scenario->job.items[rank]];
    double figures[] = {scenario->pace[rank], device->rate, device->launch};
    uint64_t colour = tt_hash(TT_HASH_SEED, figures, sizeof figures);
    colour = tt_hash(colour, device->flops, sizeof device->flops);
    for (uint32_t p = 0; p < s->ports.count; p++) {
        const tt_action *step = &s->steps.items[s->ports.items[p].from];
        member m = {.rank = rank, .port = p};
        if (!tt_range_has(step->ranks, rank))
            continue;
        if (step->ranks.count > 0)
            colour = tt_mix(colour, p + 2);
        if (step->kind == TT_DO_WAIT)
            continue;
        if (step->kind == TT_DO_COMPUTE)
            colour =
                tt_mix(colour, tt_group_place(&s->workload->groups.items[step->group], rank) < 0);
        else if (tt_party_of(s->workload, rank, step, &m.party) >= 0 && !TT_PUSH(s->members, m))
            return false;
    }
    return TT_PUSH(s->graph.colours, colour);
}

static bool add_ranks_and_edges(survey *s)
{
    const tt_scenario *scenario = s->solos->scenario;
    for (int rank = 0; rank < s->workload->nranks; rank++)
        if (!add_rank(s, rank))
            return false;
    s->classes->first_edge = (uint32_t)s->graph.colours.count;
    for (size_t e = 0; e < scenario->topology.edges.count; e++) {
        uint64_t colour = tt_mix_real(0, scenario->topology.edges.items[e].rate);
        if (!TT_PUSH(s->graph.colours, tt_mix_real(colour, scenario->health[e])))
            return false;
    }
    s->classes->first_party = (uint32_t)s->graph.colours.count;
    return true;
}

/* The last item makes this call. */
static bool tie_to_edges(survey *s, const tt_solo *solo, size_t step)
{
    uint32_t item = (uint32_t)s->graph.colours.count - 1;
    s->graph.colours.items[item] +=
        tt_mix_real(step, s->ideal ? solo->alone.bound : solo->alone.seconds);
    for (size_t i = 0; i < solo->demands.count && !s->ideal; i++) {
        tt_demand demand = solo->demands.items[i];
        tt_tie tie = {item, s->classes->first_edge + demand.edge, tt_mix_real(step, demand.load)};
        if (!TT_PUSH(s->graph.ties, tie))
            return false;
    }
    return s->graph.ties.count <= MOST_TIES;
}

static bool add_calls(survey *s, const member *m)
{
    for (size_t i = s->ports.items[m->port].from; i < s->ports.items[m->port].to; i++) {
        const tt_action *step = &s->steps.items[i];
        const tt_solo *solo;
        if (tt_party_solo(s->solos, s->workload, m->party, step, step->bytes, &solo, &s->error) !=
                TUTTI_OK ||
            !tie_to_edges(s, solo, i))
            return false;
    }
    return true;
}

/* A team has several ports if its steps are for several ranges. */
static int compare_members(const void *left, const void *right)
{
    int order = tt_party_compare(left, right);
    return order ? order : TT_COMPARE(((const member *)left)->port, ((const member *)right)->port);
}

static bool add_parties(survey *s)
{
    if (s->members.count > 0)
        qsort(s->members.items, s->members.count, sizeof(member), compare_members);
    for (size_t i = 0; i < s->members.count; i++) {
        const member *m = &s->members.items[i];
        bool is_new = i == 0 || tt_party_compare(m - 1, m) != 0;
        tt_known_party known = {m->party, (uint32_t)s->graph.colours.count};
        if (is_new && !(TT_PUSH(s->classes->parties, known) && TT_PUSH(s->graph.colours, 0)))
            return false;
        tt_tie tie = {(uint32_t)s->graph.colours.count - 1, (uint32_t)m->rank, m->port};
        if (!TT_PUSH(s->graph.ties, tie))
            return false;
        /* A message has the size of its send or of its receive. */
        bool differs = is_new || m[-1].port != m->port;
        if ((differs || tt_party_is_pair(m->party)) && !add_calls(s, m))
            return false;
    }
    return true;
}

static bool add_rivals(survey *s)
{
    const tt_scenario *scenario = s->solos->scenario;
    for (size_t i = 0; i < scenario->rivals.count && !s->ideal; i++) {
        const tt_solo *solo;
        if (tt_rival_solo(s->solos, &scenario->rivals.items[i], &solo, &s->error) != TUTTI_OK ||
            !TT_PUSH(s->graph.colours, 0) || !tie_to_edges(s, solo, s->steps.count + i))
            return false;
    }
    return true;
}

static bool sort_into_classes(survey *s)
{
    tt_rank_classes *c = s->classes;
    size_t nitems = s->graph.colours.count;
    c->first = calloc(nitems + 1, sizeof *c->first);
    c->count = calloc(nitems + 1, sizeof *c->count);
    if (!c->first || !c->count || tt_refine(&s->graph, c->first, &s->error) != TUTTI_OK)
        return false;
    bool saves = false;
    for (uint32_t i = 0; i < nitems; i++) {
        c->count[c->first[i]]++;
        saves |= i < c->first_edge && c->first[i] != i;
    }
    return saves;
}

void tt_rank_classes_find(tt_rank_classes *classes, tt_solos *solos, const tt_workload *workload,
                          bool ideal)
{
    survey s = {solos, workload, ideal, .classes = classes};
    *classes = (tt_rank_classes){0};
    if (solos->unshared || workload->programs.count > 1)
        return;
    if (!(list_steps(&s) && list_ports(&s) && add_ranks_and_edges(&s) && add_parties(&s) &&
          add_rivals(&s) && sort_into_classes(&s)))
        tt_rank_classes_free(classes);
    free(s.steps.items);
    free(s.ports.items);
    free(s.members.items);
    free(s.graph.colours.items);
    free(s.graph.ties.items);
}

void tt_rank_classes_free(tt_rank_classes *classes)
{
    free(classes->first);
    free(classes->count);
    free(classes->parties.items);
    *classes = (tt_rank_classes){0};
}
