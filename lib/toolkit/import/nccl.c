/* NCCL's and RCCL's topology XML: a full dump, or a cloud's hint that has only the PCIe tree. */
#include "toolkit/import/sketch.h"

#include "toolkit/text/xml.h"
#include <limits.h>
#include <string.h>

enum { MAX_DEPTH = 32, MAX_LINKS = 1 << 14, NONE = -1 };
enum { CLASS_NETWORK = 0x02, CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };
enum { CLASS_NVSWITCH = 0x068000, CLASS_CPU = 0x068001, VENDOR_AMD = 0x1002 };

typedef enum element { OTHER, SYSTEM, CPU, PCI, GPU, NIC, NET } element;

/* A <cpu>, <pci> or <net>. */
typedef struct item {
    element tag;
    int parent; /* NONE for a CPU */
    size_t line;
    char busid[24];
    long class, order;
    double rate; /* of a <pci>'s link or a <net>'s port; 0 if unknown */
    bool gpu, nic, used;
    uint32_t nports, part;
    uint32_t to_hub, to_cpu, to_self;
} item;

/* An <nvlink> or <xgmi> to another GPU. */
typedef struct link {
    int from;
    char target[24];
    uint32_t count;
} link;

typedef struct parser {
    tt_import *import;
    XML_Parser xml;
    tutti_status status;
    bool ended;
    int depth;
    struct {
        element tag;
        int item; /* the nearest that encloses it, or itself */
    } open[MAX_DEPTH + 1];
    TT_VECTOR(item) items;
    TT_VECTOR(link) links;
    const tt_hardware *stated, *hinted;
    tt_sketch sketch;
} parser;

#define refuse(p, ...) tt_refuse((p)->import, tt_xml_line((p)->xml), __VA_ARGS__)

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(*attributes, name) == 0)
            return attributes[1];
    return "";
}

/* An absent or empty figure is 0. Only a link's speed has words after it, or is "Unknown". */
static tutti_status read_number(parser *p, const char **attributes, const char *name, double most,
                                double *number)
{
    const char *text = attribute(attributes, name);
    char *end;
    *number = strtod(text, &end);
    if (!(*number >= 0 && *number <= most) || (*end && strcmp(name, "link_speed") != 0))
        return refuse(p, "%s: \"%.40s\" is not a number from 0 to %g", name, text, most);
    return TUTTI_OK;
}

static tutti_status read_pci(parser *p, const char **attributes, item *pci)
{
    double transfers, lanes;
    TT_TRY(read_number(p, attributes, "link_speed", 1024, &transfers));
    TT_TRY(read_number(p, attributes, "link_width", 255, &lanes));
    double coding = transfers < 8 ? 0.8 : transfers < 64 ? 128.0 / 130 : 1;
    pci->rate = lanes < 255 ? transfers * 1e9 / 8 * coding * lanes : 0; /* Linux's "unknown" */
    pci->class = strtol(attribute(attributes, "class"), NULL, 16) >> 16;
    pci->gpu = pci->class == CLASS_DISPLAY || pci->class == CLASS_ACCELERATOR;
    pci->nic = pci->class == CLASS_NETWORK;
    tt_append(pci->busid, sizeof pci->busid, "%s", attribute(attributes, "busid"));
    if (pci->gpu && strtol(attribute(attributes, "vendor"), NULL, 16) == VENDOR_AMD)
        p->hinted = tt_amd_by_id(strtol(attribute(attributes, "device"), NULL, 16));
    else if (pci->gpu)
        p->hinted = transfers >= 32 ? &tt_h100 : &tt_a100;
    return TUTTI_OK;
}

static tutti_status read_gpu(parser *p, const char **attributes, item *pci)
{
    double index, sm;
    TT_TRY(read_number(p, attributes, "dev", TT_MAX_PARTS, &index));
    TT_TRY(read_number(p, attributes, "sm", 1e6, &sm));
    pci->gpu = true;
    pci->order = (long)index;
    if (*attribute(attributes, "gcn"))
        p->stated = tt_amd_by_name(attribute(attributes, "gcn"));
    else if (sm > 0)
        p->stated = sm < 80 ? &tt_v100 : sm < 90 ? &tt_a100 : sm < 100 ? &tt_h100 : &tt_b200;
    return TUTTI_OK;
}

static tutti_status read_link(parser *p, const char **attributes, int from)
{
    item *gpu = &p->items.items[from];
    double count;
    TT_TRY(read_number(p, attributes, "count", 255, &count));
    link new = {.from = from, .count = (uint32_t)count};
    tt_append(new.target, sizeof new.target, "%s", attribute(attributes, "target"));
    if (new.count == 0 || !*new.target)
        return refuse(p, "this link lacks a \"target\" or a \"count\"");
    long class = strtol(attribute(attributes, "tclass"), NULL, 16);
    if (class == CLASS_NVSWITCH)
        gpu->to_hub += new.count;
    else if (class == CLASS_CPU)
        gpu->to_cpu += new.count;
    else if (strcasecmp(new.target, gpu->busid) == 0)
        gpu->to_self += new.count;
    else if (p->links.count == MAX_LINKS)
        return refuse(p, "more than %d links", MAX_LINKS);
    else if (!TT_PUSH(p->links, new))
        return tt_fail_memory(p->import->error);
    return TUTTI_OK;
}

static tutti_status add_item(parser *p, element tag, const char **attributes)
{
    item new = {tag, p->open[p->depth].item, tt_xml_line(p->xml), .order = LONG_MAX};
    double index = 0;
    if (tag == PCI)
        TT_TRY(read_pci(p, attributes, &new));
    if (tag == NET) {
        /* Linux gives -1 for a port that is down. */
        if (strcmp(attribute(attributes, "speed"), "-1") != 0)
            TT_TRY(read_number(p, attributes, "speed", 1e9, &new.rate));
        TT_TRY(read_number(p, attributes, "dev", TT_MAX_PARTS, &index));
        new.rate *= 1e6 / 8;
        new.order = (long)index;
        p->items.items[new.parent].nports++;
    }
    if (p->items.count == TT_MAX_PARTS)
        return refuse(p, "more than %d parts", TT_MAX_PARTS);
    p->open[p->depth].item = (int)p->items.count;
    return TT_PUSH(p->items, new) ? TUTTI_OK : tt_fail_memory(p->import->error);
}

/* Elements that NCCL adds in later versions are passed over. */
static tutti_status open_element(parser *p, const char *name, const char **attributes)
{
    static const struct {
        const char *name;
        element tag;
        unsigned parents;
    } known[] = {{"cpu", CPU, 1 << SYSTEM}, {"pci", PCI, 1 << CPU | 1 << PCI},
                 {"gpu", GPU, 1 << PCI},    {"nic", NIC, 1 << CPU | 1 << PCI},
                 {"net", NET, 1 << NIC},    {"nvlink", OTHER, 1 << GPU},
                 {"xgmi", OTHER, 1 << GPU}};
    if (p->depth == MAX_DEPTH)
        return refuse(p, "nested more than %d deep", MAX_DEPTH);
    element parent = p->open[p->depth].tag;
    int enclosing = p->open[p->depth++].item;
    p->open[p->depth].item = enclosing;
    p->open[p->depth].tag = p->depth == 1 ? SYSTEM : OTHER;
    if (p->depth == 1)
        return strcmp(name, "system") == 0 ? TUTTI_OK
                                           : refuse(p,
                                                    "NCCL's topology starts with <system>, not "
                                                    "<%.40s>, so this is none of " TT_KNOWN_FORMATS,
                                                    name);
    for (size_t i = 0; i < TT_LENGTH(known); i++) {
        if (strcmp(name, known[i].name) != 0)
            continue;
        if (!(known[i].parents >> parent & 1))
            return refuse(p, "<%s> is out of place here", name);
        element tag = p->open[p->depth].tag = known[i].tag;
        return tag == OTHER ? read_link(p, attributes, enclosing)
               : tag == GPU ? read_gpu(p, attributes, &p->items.items[enclosing])
               : tag == NIC ? TUTTI_OK
                            : add_item(p, tag, attributes);
    }
    return TUTTI_OK;
}

static void on_start(void *context, const char *name, const char **attributes)
{
    parser *p = context;
    if (p->status == TUTTI_OK && (p->status = open_element(p, name, attributes)) != TUTTI_OK)
        XML_StopParser(p->xml, false);
}

static void on_end(void *context, const char *name)
{
    parser *p = context;
    (void)name;
    p->ended = p->status == TUTTI_OK && --p->depth == 0;
}

/* Entities need a document type, so none is ever declared, expanded or loaded. */
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset)
{
    parser *p = context;
    (void)name, (void)system, (void)public, (void)has_subset;
    p->status = refuse(p, "a DOCTYPE is not allowed, since it can declare entities");
    XML_StopParser(p->xml, false);
}

static tutti_status parse(parser *p)
{
    /* Pasted words may come before the root, and a declaration may name an earlier encoding. */
    char *text = p->import->text, *start = strchrnul(text, '<');
    char *declared = strncmp(start, "<?xml", 5) == 0 ? strstr(start, "?>") : NULL;
    for (char *letter = text; letter < (declared ? declared + 2 : start); letter++)
        *letter = *letter == '\n' ? '\n' : ' ';
    XML_SetUserData(p->xml, p);
    XML_SetElementHandler(p->xml, on_start, on_end);
    XML_SetStartDoctypeDeclHandler(p->xml, on_doctype);
    if (XML_Parse(p->xml, text, (int)strlen(text), true) == XML_STATUS_OK || p->status != TUTTI_OK)
        return p->status;
    if (!p->ended)
        return refuse(p, "bad XML: %s%s", XML_ErrorString(XML_GetErrorCode(p->xml)),
                      strstr(text, "</system>") ? "" : "; the file lacks </system>");
    if (strstr(strstr(text, "<system") + 1, "<system"))
        return refuse(p, "a second <system> follows; keep one in a file");
    return TUTTI_OK;
}

/* Keeps what leads to a GPU or a NIC. */
static tutti_status mark_used(parser *p)
{
    item *items = p->items.items;
    size_t ngpus = 0, line = 1, unnamed = 0;
    for (size_t i = p->items.count; i-- > 0;) {
        item *it = &items[i];
        ngpus += it->gpu;
        it->used |= it->gpu || it->nic || it->tag == NET;
        if (it->used && it->parent != NONE)
            items[it->parent].used = true;
        if (it->tag == PCI && !it->used && it->class == 0) {
            unnamed++;
            line = it->line;
        }
    }
    if (ngpus == 0 && unnamed)
        return tt_refuse(
            p->import, line,
            "the file names no GPU: %zu <pci> elements lack a \"class\" and a <gpu>, so "
            "GPUs cannot be told from NICs. NCCL_TOPO_DUMP_FILE gives a full file",
            unnamed);
    if (ngpus == 0)
        return tt_refuse(p->import, 1, "the file names no GPU, by a <gpu> or by a PCI \"class\"");
    return TUTTI_OK;
}

/* A card with one port is that port. One with several is a bridge, since they share its link. */
static void sketch_tree(parser *p)
{
    for (item *it = p->items.items; it < p->items.items + p->items.count; it++) {
        item *parent = it->parent == NONE ? NULL : &p->items.items[it->parent];
        if (!it->used && it->tag != CPU)
            continue;
        tt_part part = {.role = TT_AS_BRIDGE, .order = it->order};
        if (it->tag == NET && parent && parent->tag == PCI && parent->nports == 1 && !parent->gpu) {
            if (!p->sketch.overfull)
                p->sketch.parts.items[parent->part] =
                    (tt_part){TT_AS_NIC, it->order, .rate = it->rate};
            continue;
        }
        if (it->tag == CPU || it->gpu)
            part.role = it->gpu ? TT_AS_DEVICE : TT_AS_CPU;
        else if (it->tag == NET || (it->nic && it->nports == 0))
            part = (tt_part){TT_AS_NIC, it->order, .rate = it->tag == NET ? it->rate : 0};
        it->part = tt_sketch_add(&p->sketch, part);
        if (parent)
            tt_sketch_join(&p->sketch, (tt_wire){it->part, parent->part,
                                                 .rate = (it->tag == NET ? parent : it)->rate});
    }
}

static void sketch_switched_links(parser *p)
{
    const item *items = p->items.items, *waiting = NULL, *cpu = items;
    uint32_t hub = 0;
    bool paired = false;
    for (const item *it = items; it < items + p->items.count; it++) {
        cpu = it->tag == CPU ? it : cpu;
        if (it->to_hub && !hub)
            hub = tt_sketch_add(&p->sketch, (tt_part){.role = TT_AS_HUB});
        if (it->to_hub)
            tt_sketch_join(&p->sketch, (tt_wire){it->part, hub, it->to_hub, 0});
        if (it->to_cpu)
            tt_sketch_join(&p->sketch, (tt_wire){it->part, cpu->part, it->to_cpu, 0});
        if (it->to_self && waiting) {
            tt_sketch_join(&p->sketch, (tt_wire){waiting->part, it->part, it->to_self, 0});
            paired = true;
        }
        if (it->to_self)
            waiting = waiting ? NULL : it;
    }
    if (paired)
        tt_assume(p->import,
                  "neighbouring GPUs are bridged in pairs, since each link in the file "
                  "targets its own GPU\nnode.links.%s.between=[gpu.0,gpu.1]",
                  p->sketch.hardware->link);
}

/* Both ends list a link. One to a GPU that the job did not use leads nowhere. */
static void sketch_direct_links(parser *p)
{
    const item *items = p->items.items, *end = items + p->items.count;
    for (size_t i = 0; i < p->links.count; i++) {
        const link *l = &p->links.items[i];
        const item *from = &items[l->from], *to = items;
        while (to < end && !(to->gpu && strcasecmp(to->busid, l->target) == 0))
            to++;
        bool listed_back = false;
        for (const link *back = p->links.items; to < from && back < l && !listed_back; back++)
            listed_back = &items[back->from] == to && strcasecmp(back->target, from->busid) == 0;
        if (to < end && to != from && !listed_back)
            tt_sketch_join(&p->sketch, (tt_wire){from->part, to->part, l->count, 0});
    }
}

tutti_status tt_import_nccl(tt_import *import)
{
    parser p = {import, XML_ParserCreate("UTF-8"), .open = {{OTHER, NONE}}, .hinted = &tt_a100,
                .sketch = {.import = import}};
    if (!p.xml)
        return tt_fail_memory(import->error);
    tutti_status status = parse(&p);
    if (status == TUTTI_OK)
        status = mark_used(&p);
    p.sketch.hardware = p.stated ? p.stated : p.hinted;
    if (status == TUTTI_OK) {
        sketch_tree(&p);
        sketch_switched_links(&p);
        sketch_direct_links(&p);
    }
    XML_ParserFree(p.xml);
    free(p.items.items);
    free(p.links.items);
    return tt_sketch_finish(&p.sketch, status);
}
