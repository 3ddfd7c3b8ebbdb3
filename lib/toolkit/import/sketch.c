#include "toolkit/import/sketch.h"

#include <string.h>

enum { MAX_WIRES = 1 << 16, MAX_GROUPS = TT_AS_NIC + 8 };

/* In microseconds, as in the shipped topologies. */
#define HOP_LATENCY 0.6
#define PCIE_LATENCY 0.25

/* A role's parts. NICs have one for each rate. */
typedef struct group {
    char name[16];
    uint32_t count;
    double rate;
} group;

typedef struct writer {
    tt_sketch *sketch;
    tt_import *import;
    const tt_hardware *like;
    tt_document *document;
    int node, links; /* in the document */
    group groups[MAX_GROUPS];
    uint32_t ngroups;
    bool lacks_nics, lacks_links;
} writer;

uint32_t tt_sketch_add(tt_sketch *sketch, tt_part part)
{
    sketch->overfull |= sketch->parts.count == TT_MAX_PARTS || !TT_PUSH(sketch->parts, part);
    return (uint32_t)sketch->parts.count - 1;
}

void tt_sketch_join(tt_sketch *sketch, tt_wire wire)
{
    sketch->overfull |= sketch->wires.count == MAX_WIRES || !TT_PUSH(sketch->wires, wire);
}

static tutti_status form_groups(writer *w)
{
    const char *names[] = {w->like->device, w->like->hub, "pcie", "cpu", "nic"};
    tt_part *parts = w->sketch->parts.items;
    size_t nparts = w->sketch->parts.count;
    for (uint32_t g = 0; g < MAX_GROUPS; g++) {
        tt_append(w->groups[g].name, sizeof w->groups[g].name, "%s", names[TT_MIN(g, TT_AS_NIC)]);
        if (g > TT_AS_NIC)
            tt_append(w->groups[g].name, sizeof w->groups[g].name, "%u", g - TT_AS_NIC + 1);
    }
    w->ngroups = TT_AS_NIC + 1;
    for (size_t i = 0; i < nparts; i++) {
        uint32_t g = parts[i].role;
        while (g < MAX_GROUPS && w->groups[g].count && w->groups[g].rate != parts[i].rate)
            g++;
        if (g == MAX_GROUPS)
            return tt_refuse(w->import, 0, "NICs of more than %d speeds", MAX_GROUPS - TT_AS_NIC);
        w->groups[g].rate = parts[i].rate;
        w->groups[g].count++;
        w->ngroups = TT_MAX(w->ngroups, g + 1);
        parts[i].group = g;
    }
    for (size_t i = 0; i < nparts; i++)
        for (size_t j = 0; j < i; j++)
            if (parts[i].group == parts[j].group)
                parts[parts[j].order <= parts[i].order ? i : j].member++;
    return TUTTI_OK;
}

static void write_devices(const writer *w)
{
    const tt_hardware *like = w->like;
    const char *type = like == &tt_cpu_core ? "float32" : "float16";
    const char *launch = like == &tt_cpu_core ? "1" : "6.6";
    tt_document *d = w->document;
    int devices = tt_add_mapping(d, w->node, "devices", TT_INDENTED);
    int device = tt_add_mapping(d, devices, like->device, TT_INDENTED);
    tt_add_value(d, device, "count", "%u", w->groups[TT_AS_DEVICE].count);
    tt_add_value(d, device, "memory_bandwidth", "%g GB/s", like->memory);
    tt_add_value(d, device, "launch", "%s us", launch);
    tt_add_value(d, tt_add_mapping(d, device, "flops", TT_ONE_LINE), type, "%g TFLOP/s",
                 like->tflops);
    tt_assume(w->import, "memory as fast as that of %s\nnode.devices.%s.memory_bandwidth=%gGB/s",
              like->name, like->device, like->memory);
    tt_assume(w->import, "the arithmetic of %s\nnode.devices.%s.flops.%s=%gTFLOP/s", like->name,
              like->device, type, like->tflops);
    tt_assume(w->import, "a call takes %s us to start\nnode.devices.%s.launch=%sus", launch,
              like->device, launch);
}

static int add_group(const writer *w, int parent, const char *name, uint32_t count)
{
    int added = tt_add_mapping(w->document, parent, name, TT_ONE_LINE);
    tt_add_value(w->document, added, "count", "%u", count);
    return added;
}

static void write_switches(const writer *w)
{
    const group *hub = &w->groups[TT_AS_HUB];
    const char *reduces = w->like->reduces ? "true" : "false";
    int switches = tt_add_mapping(w->document, w->node, "switches", TT_INDENTED);
    if (hub->count || w->lacks_links)
        tt_add_value(w->document, add_group(w, switches, hub->name, hub->count), "reduces", "%s",
                     reduces);
    if (hub->count)
        tt_assume(w->import, "the %s %s reduce, as with %s\nnode.switches.%s.reduces=%s", hub->name,
                  w->like->reduces ? "can" : "cannot", w->like->name, hub->name, reduces);
    if (w->lacks_links)
        tt_assume(w->import,
                  "the devices talk over PCIe, since the file lists no links between them; this "
                  "adds a switch\nnode.switches.%s.count=1",
                  hub->name);
    for (const group *g = hub + 1; g <= &w->groups[TT_AS_CPU]; g++)
        if (g->count)
            add_group(w, switches, g->name, g->count);
}

/* In Gb/s: the usual one, or an earlier generation's where the slot is too slow for that. */
static double likely_nic(const writer *w)
{
    double rate = w->like->nic;
    for (size_t i = 0; i < w->sketch->wires.count; i++) {
        tt_wire wire = w->sketch->wires.items[i];
        const tt_part *part = &w->sketch->parts.items[wire.a];
        while (part->role == TT_AS_NIC && part->rate == 0 && wire.rate > 0 && rate > 25 &&
               rate * 1e9 / 8 > wire.rate)
            rate /= 2;
    }
    return rate;
}

static void write_nics(const writer *w)
{
    double likely = likely_nic(w);
    int nics = tt_add_mapping(w->document, w->node, "nics", TT_INDENTED);
    for (const group *g = &w->groups[TT_AS_NIC]; g < w->groups + w->ngroups; g++) {
        uint32_t count = g->count;
        if (w->lacks_nics && w->import->networked) {
            count = w->like == &tt_cpu_core ? 1 : w->groups[TT_AS_DEVICE].count;
            tt_assume(w->import, "%u NIC%s, since the file lists none\nnode.nics.nic.count=%u",
                      count, count == 1 ? "" : "s", count);
        }
        tt_add_value(w->document, add_group(w, nics, g->name, count), "rate", "%.9g Gb/s",
                     g->rate > 0 ? g->rate * 8 / 1e9 : likely);
        if (g->rate == 0 && count)
            tt_assume(w->import, "NICs of %g Gb/s\nnode.nics.%s.rate=%gGb/s", likely, g->name,
                      likely);
    }
}

/* A wire between members of groups. All but the members decide which item of `links` it joins. */
typedef struct pair {
    double rate;
    uint32_t count;
    uint32_t groups[2], members[2];
} pair;

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_kinds(const pair *a, const pair *b)
{
    if (a->count != b->count)
        return ORDER(a->count - 1, b->count - 1); /* PCIe's 0 comes last */
    return ORDER(b->rate, a->rate);
}

static int compare_groups(const pair *a, const pair *b)
{
    int order = compare_kinds(a, b);
    for (int i = 0; i < 2 && !order; i++)
        order = ORDER(a->groups[i], b->groups[i]);
    return order;
}

static int compare_pairs(const void *first, const void *second)
{
    const pair *a = first, *b = second;
    int order = compare_groups(a, b);
    for (int i = 0; i < 2 && !order; i++)
        order = ORDER(a->members[i], b->members[i]);
    return order;
}

/* Whether the names of the two groups alone stand for these pairs. Counts can then be set. */
static bool is_regular(const writer *w, const pair *pairs, size_t count)
{
    size_t na = w->groups[pairs->groups[0]].count, nb = w->groups[pairs->groups[1]].count;
    bool mesh = pairs->groups[0] == pairs->groups[1];
    bool regular = count == (mesh ? na * (na - 1) / 2 : TT_MAX(na, nb));
    for (size_t i = 0; i < count && regular; i++)
        regular =
            mesh ? i == 0 || compare_pairs(&pairs[i - 1], &pairs[i]) != 0
                 : pairs[i].members[0] == i * na / count && pairs[i].members[1] == i * nb / count;
    return regular;
}

static void write_members(const writer *w, int between, const pair *p)
{
    int ends = tt_add_list(w->document, between, NULL, TT_ONE_LINE);
    for (int i = 0; i < 2; i++)
        tt_add_value(w->document, ends, NULL, "%s.%u", w->groups[p->groups[i]].name, p->members[i]);
}

static void write_between(const writer *w, int link, const pair *pairs, const pair *end)
{
    bool several =
        compare_groups(pairs, end - 1) != 0 || !is_regular(w, pairs, (size_t)(end - pairs));
    int parent = several ? tt_add_list(w->document, link, "between", TT_ONE_LINE) : link;
    for (const pair *next = pairs; pairs < end; pairs = next) {
        while (next < end && compare_groups(pairs, next) == 0)
            next++;
        const char *a = w->groups[pairs->groups[0]].name, *b = w->groups[pairs->groups[1]].name;
        if (is_regular(w, pairs, (size_t)(next - pairs)))
            tt_add_ends(w->document, parent, several ? NULL : "between", a, b);
        else
            for (const pair *p = pairs; p < next; p++)
                write_members(w, parent, p);
    }
}

static pair pair_of(const writer *w, tt_wire wire)
{
    const tt_part *a = &w->sketch->parts.items[wire.a], *b = &w->sketch->parts.items[wire.b];
    bool swap = a->group != b->group ? a->group > b->group : a->member > b->member;
    const tt_part *low = swap ? b : a, *high = swap ? a : b;
    return (pair){wire.rate, wire.count, {low->group, high->group}, {low->member, high->member}};
}

static void assume_rate(const writer *w, const char *what, const char *name, double rate)
{
    tt_assume(w->import, "each %s link has %g GB/s, as with %s\nnode.links.%s.rate=%gGB/s", what,
              rate, w->like->name, name, rate);
}

static void assume_latency(const writer *w, const char *what, const char *name, double latency)
{
    tt_assume(w->import, "each %s link takes %g us\nnode.links.%s.latency=%gus", what, latency,
              name, latency);
}

/* Links of known rate keep their own name, so that setting the assumed ones spares them. */
static void write_pairs(const writer *w, const pair *pairs, const pair *end)
{
    const tt_hardware *like = w->like;
    bool own = false, switched = false, stated = false, unstated = false;
    for (const pair *p = pairs; p < end; p++) {
        own |= p->count > 0;
        switched |= p->count > 0 && p->groups[1] != TT_AS_DEVICE;
        stated |= p->rate > 0;
        unstated |= p->count == 0 && p->rate == 0;
    }
    const char *assumed = stated ? "pcie_assumed" : "pcie";
    double latency = switched ? HOP_LATENCY / 2 : HOP_LATENCY;
    for (const pair *p = pairs, *next = p; p < end; p = next) {
        while (next < end && compare_kinds(p, next) == 0)
            next++;
        double pcie = p->rate > 0 ? p->rate / 1e9 : like->pcie;
        const char *pcie_name = p->rate > 0 ? "pcie" : assumed;
        int link = tt_add_mapping(w->document, w->links, NULL, TT_ONE_LINE);
        tt_add_value(w->document, link, "name", "%s", p->count ? like->link : pcie_name);
        write_between(w, link, p, next);
        if (p->count > 1)
            tt_add_value(w->document, link, "count", "%u", p->count);
        tt_add_value(w->document, link, "rate", "%.4g GB/s", p->count ? like->link_rate : pcie);
        tt_add_value(w->document, link, "latency", "%g us", p->count ? latency : PCIE_LATENCY);
    }
    if (own) {
        assume_rate(w, like->link, like->link, like->link_rate);
        assume_latency(w, like->link, like->link, latency);
    }
    if (unstated)
        assume_rate(w, stated ? "other PCIe" : "PCIe", assumed, like->pcie);
    if (stated || unstated)
        assume_latency(w, "PCIe", "pcie", PCIE_LATENCY);
}

static tutti_status write_wires(const writer *w)
{
    size_t count = w->sketch->wires.count;
    pair *pairs = calloc(count + 1, sizeof *pairs);
    if (!pairs)
        return tt_fail_memory(w->import->error);
    for (size_t i = 0; i < count; i++)
        pairs[i] = pair_of(w, w->sketch->wires.items[i]);
    qsort(pairs, count, sizeof *pairs, compare_pairs);
    write_pairs(w, pairs, pairs + count);
    free(pairs);
    return TUTTI_OK;
}

/* Those of absent parts come to life when a setting gives the parts a count. */
static void write_implied_links(const writer *w)
{
    const tt_hardware *like = w->like;
    if (w->groups[TT_AS_CPU].count > 1) {
        tt_add_link(w->document, w->links, "socket", "cpu", "cpu", 0, like->socket, 0.25);
        tt_assume(w->import, "%g GB/s between any two CPUs\nnode.links.socket.rate=%gGB/s",
                  like->socket, like->socket);
    }
    if (w->lacks_nics)
        tt_add_link(w->document, w->links, "nic", like == &tt_cpu_core ? "cpu" : like->device,
                    "nic", 0, like->pcie, 0.5);
    if (w->lacks_links)
        tt_add_link(w->document, w->links, like->link, like->device, like->hub, like->usual_links,
                    like->link_rate, 0.3);
}

static tutti_status write_sketch(writer *w)
{
    TT_TRY(form_groups(w));
    w->lacks_nics = w->groups[TT_AS_NIC].count == 0;
    w->lacks_links = w->groups[TT_AS_DEVICE].count > 1;
    for (size_t i = 0; i < w->sketch->wires.count; i++)
        w->lacks_links &= w->sketch->wires.items[i].count == 0;
    w->node = tt_add_mapping(w->document, TT_ROOT, "node", TT_INDENTED);
    write_devices(w);
    write_switches(w);
    write_nics(w);
    w->links = tt_add_list(w->document, w->node, "links", TT_INDENTED);
    TT_TRY(write_wires(w));
    write_implied_links(w);
    const char *latency = w->like == &tt_cpu_core ? "20" : "1.7";
    int fabric = tt_add_mapping(w->document, TT_ROOT, "fabric", TT_ONE_LINE);
    tt_add_value(w->document, fabric, "kind", "switch");
    tt_add_value(w->document, fabric, "latency", "%s us", latency);
    if (!w->lacks_nics || w->import->networked) {
        tt_assume(w->import, "one switch joins all NICs and never blocks\nfabric.kind=switch");
        tt_assume(w->import, "%s us from NIC to NIC\nfabric.latency=%sus", latency, latency);
    }
    return TUTTI_OK;
}

tutti_status tt_sketch_finish(tt_sketch *sketch, tutti_status status)
{
    writer w = {sketch, sketch->import, sketch->hardware, .document = sketch->import->document};
    if (status == TUTTI_OK && sketch->overfull)
        status = tt_refuse(sketch->import, 0, "a node has more than %d parts or %d links",
                           TT_MAX_PARTS, MAX_WIRES);
    if (status == TUTTI_OK)
        status = write_sketch(&w);
    free(sketch->parts.items);
    free(sketch->wires.items);
    return status;
}
