/* Reads MSCCL's XML: algo > gpu > tb > step. */
#include "toolkit/script/msccl.h"

#include "ports/transport.h"

#include "toolkit/text/xml.h"
#include <string.h>

enum { MAX_BLOCKS = 1 << 12 };

typedef struct block {
    uint32_t first, count; /* of the script's steps */
    int rank;              /* plus one: whose it is */
    int send, receive, channel;
} block;

typedef struct dependency {
    uint32_t step;
    int block, number;
} dependency;

typedef struct parser {
    tt_script *script;
    tt_error *error;
    XML_Parser xml;
    const char **attributes;
    tutti_status status;
    int depth;
    bool serves[2];
    int nchannels, larger; /* chunks in the larger buffer */
    int rank, sizes[TT_SPACES];
    block *blocks, *open; /* by id */
    TT_VECTOR(int) ids;   /* of this gpu's blocks */
    TT_VECTOR(dependency) dependencies;
    TT_VECTOR(tt_msccl_step) details;
} parser;

#define refuse(p, ...) tt_script_fail((p)->script, (p)->error, tt_xml_line((p)->xml), __VA_ARGS__)

static const char *find(const parser *p, const char *name)
{
    for (const char **pair = p->attributes; *pair; pair += 2)
        if (strcmp(*pair, name) == 0)
            return pair[1];
    return NULL;
}

static tutti_status read_text(const parser *p, const char *name, const char **text)
{
    *text = find(p, name);
    return *text ? TUTTI_OK : refuse(p, "the attribute %s is missing", name);
}

static tutti_status read_int(const parser *p, const char *name, int least, int most, int *value)
{
    const char *text;
    char *end;
    TT_TRY(read_text(p, name, &text));
    long long number = strtoll(text, &end, 10);
    if (end == text || end[strspn(end, " ")])
        return refuse(p, "%s=\"%.30s\" is not a whole number", name, text);
    if (number < least || number > most)
        return refuse(p, "%s=\"%.30s\" is out of range: it goes from %d to %d", name, text, least,
                      most);
    *value = (int)number;
    return TUTTI_OK;
}

static tutti_status read_algo(parser *p)
{
    tt_script *script = p->script;
    const char *name;
    TT_TRY(read_text(p, "coll", &name));
    script->collective =
        strcmp(name, "reducescatter") == 0 ? TT_REDUCE_SCATTER : tt_collective_find(name);
    if (script->collective >= TT_BARRIER || tt_collectives[script->collective].rooted)
        return refuse(p, "coll=\"%.30s\" is not allreduce, allgather, reduce_scatter or alltoall",
                      name);
    int in_place, out_of_place;
    TT_TRY(read_int(p, "ngpus", 1, TT_MAX_RANKS, &script->nranks));
    TT_TRY(read_int(p, "nchannels", 1, INT32_MAX, &p->nchannels));
    TT_TRY(read_int(p, "nchunksperloop", 1, TT_MAX_CHUNKS, &p->larger));
    TT_TRY(read_int(p, "inplace", 0, 1, &in_place));
    out_of_place = !in_place;
    if (find(p, "outofplace"))
        TT_TRY(read_int(p, "outofplace", 0, 1, &out_of_place));
    if (!in_place && !out_of_place)
        return refuse(p, "it runs neither in place nor out of place");
    p->serves[0] = out_of_place;
    p->serves[1] = in_place;
    int blocks = (int)tt_collective_blocks(script->collective, script->nranks);
    if (p->larger % blocks != 0)
        return refuse(p, "nchunksperloop=\"%d\" is no multiple of ngpus=\"%d\"", p->larger, blocks);
    script->chunks_per_block = (uint32_t)(p->larger / blocks);
    return tt_script_start(script, p->error);
}

static const char *const size_names[] = {
    [TT_INPUT] = "i_chunks", [TT_OUTPUT] = "o_chunks", [TT_SCRATCH] = "s_chunks"};

static tutti_status read_gpu(parser *p)
{
    tt_script *script = p->script;
    const tt_collective_info *info = &tt_collectives[script->collective];
    TT_TRY(read_int(p, "id", 0, script->nranks - 1, &p->rank));
    tt_passage *both = script->passages[p->rank];
    if (both[0].present || both[1].present)
        return refuse(p, "there is already a gpu %d", p->rank);
    for (tt_space space = TT_INPUT; space <= TT_SCRATCH; space++)
        TT_TRY(read_int(p, size_names[space], 0, TT_MAX_CHUNKS, &p->sizes[space]));
    for (tt_space space = TT_INPUT; space <= TT_OUTPUT; space++) {
        bool whole = (space == TT_INPUT ? info->input : info->output).per_rank;
        int chunks = whole ? p->larger : (int)script->chunks_per_block;
        if (p->sizes[space] != 0 && p->sizes[space] != chunks)
            return refuse(p, "%s=\"%d\" should be %d, for nchunksperloop=\"%d\" and ngpus=\"%d\"",
                          size_names[space], p->sizes[space], chunks, p->larger, script->nranks);
    }
    uint32_t next = (uint32_t)script->steps.count;
    for (int in_place = 0; in_place < 2; in_place++)
        if (p->serves[in_place])
            both[in_place] = (tt_passage){next, next, .present = true};
    p->ids.count = p->dependencies.count = 0;
    return TUTTI_OK;
}

static tutti_status read_block(parser *p)
{
    int id, last = p->script->nranks - 1;
    block new = {(uint32_t)p->script->steps.count, .rank = p->rank + 1};
    TT_TRY(read_int(p, "id", 0, MAX_BLOCKS - 1, &id));
    TT_TRY(read_int(p, "send", -1, last, &new.send));
    TT_TRY(read_int(p, "recv", -1, last, &new.receive));
    TT_TRY(read_int(p, "chan", 0, TT_MIN(p->nchannels, TT_P2P_CHANNEL) - 1, &new.channel));
    if (p->blocks[id].rank == new.rank)
        return refuse(p, "gpu %d already has a tb %d", p->rank, id);
    for (size_t i = 0; i < p->ids.count; i++) {
        const block *other = &p->blocks[p->ids.items[i]];
        bool sends = new.send >= 0 && other->send == new.send;
        if (other->channel == new.channel &&
            (sends || (new.receive >= 0 && other->receive == new.receive)))
            return refuse(p, "race on channel %d: tb %d and tb %d of rank %d both %s rank %d",
                          new.channel, p->ids.items[i], id, p->rank,
                          sends ? "send to" : "receive from", sends ? new.send : new.receive);
    }
    *(p->open = &p->blocks[id]) = new;
    return TT_PUSH(p->ids, id) ? TUTTI_OK : tt_fail_memory(p->error);
}

static tutti_status add_chunks(parser *p, const char *buffer, const char *offset)
{
    static const char letters[] = "ios";
    const char *name;
    int first, count;
    TT_TRY(read_text(p, buffer, &name));
    if (strlen(name) != 1 || !strchr(letters, *name))
        return refuse(p, "%s=\"%.30s\" is not i, o or s", buffer, name);
    tt_space space = TT_INPUT + (tt_space)(strchr(letters, *name) - letters);
    TT_TRY(read_int(p, offset, 0, TT_MAX_CHUNKS, &first));
    TT_TRY(read_int(p, "cnt", 1, TT_MAX_CHUNKS, &count));
    if (first + count > p->sizes[space])
        return refuse(p, "%s=\"%d\" with cnt=\"%d\" is out of range: gpu %d has %s=\"%d\"", offset,
                      first, count, p->rank, size_names[space], p->sizes[space]);
    return tt_script_add_place(p->script, (tt_place){space, (uint32_t)first, (uint32_t)count, 0},
                               p->error);
}

static tutti_status add_places(parser *p, const char *letters, bool sends)
{
    int peer = sends ? p->open->send : p->open->receive;
    for (; *letters; letters++) {
        if (*letters == 'p' && peer < 0)
            return refuse(p, "the step %s, but its tb has %s=\"-1\"", sends ? "sends" : "receives",
                          sends ? "send" : "recv");
        TT_TRY(*letters == 's' ? add_chunks(p, "srcbuf", "srcoff")
               : *letters == 'd'
                   ? add_chunks(p, "dstbuf", "dstoff")
                   : tt_script_add_place(p->script, tt_peer(peer, p->open->channel), p->error));
    }
    return TUTTI_OK;
}

static tutti_status read_step(parser *p)
{
    /* p is the block's peer, and s and d are the step's src and dst. */
    static const struct kind {
        const char *name, *sources, *destinations;
    } kinds[] = {{"s", "s", "p"},    {"r", "p", "d"},    {"rcs", "p", "dp"},
                 {"rrc", "ps", "d"}, {"rrs", "ps", "p"}, {"rrcs", "ps", "dp"},
                 {"cpy", "s", "d"},  {"re", "ds", "d"},  {"nop", "", ""}};
    tt_script *script = p->script;
    const char *type;
    int number;
    dependency on = {.step = (uint32_t)script->steps.count};
    TT_TRY(read_int(p, "s", 0, INT32_MAX, &number));
    if ((uint32_t)number != p->open->count)
        return refuse(p, "s=\"%d\" should be %u: a tb's steps count up from 0", number,
                      p->open->count);
    TT_TRY(read_text(p, "type", &type));
    const struct kind *kind = kinds;
    while (strcmp(kind->name, type) != 0)
        if (++kind == kinds + TT_LENGTH(kinds))
            return refuse(p, "type=\"%.30s\" is not s, r, rcs, rrc, rrs, rrcs, cpy, re or nop",
                          type);
    TT_TRY(read_int(p, "depid", -1, MAX_BLOCKS - 1, &on.block));
    TT_TRY(read_int(p, "deps", on.block < 0 ? -1 : 0, INT32_MAX, &on.number));
    TT_TRY(add_places(p, kind->sources, false));
    TT_TRY(add_places(p, kind->destinations, true));
    if ((on.block >= 0 && !TT_PUSH(p->dependencies, on)) ||
        !TT_PUSH(p->details, (tt_msccl_step){p->rank, p->open->count++, TT_NONE}))
        return tt_fail_memory(p->error);
    for (int in_place = 0; in_place < 2; in_place++)
        script->passages[p->rank][in_place].end += p->serves[in_place];
    tt_script_step step = {.nsources = (uint32_t)strlen(kind->sources),
                           .lane = (uint32_t)(p->open - p->blocks),
                           .line = (uint32_t)tt_xml_line(p->xml)};
    return tt_script_add_step(script, step, p->error);
}

static tutti_status close_gpu(parser *p)
{
    for (size_t i = 0; i < p->dependencies.count; i++) {
        const dependency *on = &p->dependencies.items[i];
        const block *other = &p->blocks[on->block];
        if (other->rank != p->rank + 1 || (uint32_t)on->number >= other->count)
            return tt_script_fail(p->script, p->error, p->script->steps.items[on->step].line,
                                  "depid=\"%d\" deps=\"%d\" is out of range: gpu %d has no such %s",
                                  on->block, on->number, p->rank,
                                  other->rank != p->rank + 1 ? "tb" : "step");
        p->details.items[on->step].awaited = other->first + (uint32_t)on->number;
    }
    return TUTTI_OK;
}

static const struct {
    const char *name;
    tutti_status (*read)(parser *p);
} levels[] = {{"algo", read_algo}, {"gpu", read_gpu}, {"tb", read_block}, {"step", read_step}};

static void conclude(parser *p, tutti_status status)
{
    if ((p->status = status) != TUTTI_OK)
        XML_StopParser(p->xml, false);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    parser *p = context;
    p->attributes = attributes;
    if (p->status != TUTTI_OK)
        return;
    if (p->depth == TT_LENGTH(levels) || strcmp(name, levels[p->depth].name) != 0)
        conclude(
            p, refuse(p, "<%.30s> does not belong here: MSCCL nests algo, gpu, tb and step", name));
    else
        conclude(p, levels[p->depth++].read(p));
}

static void on_end(void *context, const char *name)
{
    parser *p = context;
    (void)name;
    if (p->status == TUTTI_OK && --p->depth == 1)
        conclude(p, close_gpu(p));
}

static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset)
{
    parser *p = context;
    (void)name, (void)system, (void)public, (void)has_subset;
    conclude(p, refuse(p, "a DOCTYPE is not allowed, since it can declare entities"));
}

static tutti_status parse(parser *p, const char *text)
{
    if (!p->xml || !p->blocks)
        return tt_fail_memory(p->error);
    XML_SetUserData(p->xml, p);
    XML_SetElementHandler(p->xml, on_start, on_end);
    XML_SetStartDoctypeDeclHandler(p->xml, on_doctype);
    if (XML_Parse(p->xml, text, (int)strlen(text), true) != XML_STATUS_OK && p->status == TUTTI_OK)
        return refuse(p, "bad XML: %s%s", XML_ErrorString(XML_GetErrorCode(p->xml)),
                      strstr(text, "</algo") ? ""
                                             : "; the file lacks </algo>, so is it truncated?");
    TT_TRY(p->status);
    TT_TRY(tt_script_check(p->script, p->error));
    return tt_msccl_order(p->script, p->details.items, p->error);
}

tutti_status tt_script_read_msccl(tt_script *script, const char *text, tt_error *error)
{
    parser p = {script, error, XML_ParserCreate("UTF-8"),
                .blocks = calloc(MAX_BLOCKS, sizeof(block))};
    tutti_status status = parse(&p, text);
    XML_ParserFree(p.xml);
    free(p.blocks);
    free(p.ids.items);
    free(p.dependencies.items);
    free(p.details.items);
    return status;
}
