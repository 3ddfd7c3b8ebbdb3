#include "toolkit/topology/load.h"

#include "toolkit/import/import.h"
#include "toolkit/text/shipped.h"
#include "toolkit/topology/read.h"
#include "toolkit/yaml/build.h"
#include "toolkit/yaml/copy.h"
#include "toolkit/yaml/figure.h"
#include "topology/parallel.h"

#include <fnmatch.h>
#include <locale.h>
#include <string.h>
#include <sys/stat.h>

typedef struct file_format {
    const char *name;
    tutti_status (*import)(tt_import *); /* NULL for Tutti's own, or if the build lacks it */
    const char *marks[5];                /* a line starts with one of these */
    const char *lack;                    /* what to say in a build that lacks it */
} file_format;

#ifndef TT_HAVE_EXPAT
#define tt_import_nccl NULL
#endif
#ifndef TT_HAVE_HWLOC
#define tt_import_host NULL
#endif

static const file_format host = {
    "hwloc",
    tt_import_host,
    {NULL},
    "this build cannot look at the host: it lacks hwloc (libhwloc-dev)"};

enum { SLURM_YAML = 3 };

static const file_format formats[] = {
    {"yaml", NULL, .marks = {"version:", "node:", "fabric:"}},
    {"nccl-xml", tt_import_nccl, {"<"}, "this build reads no XML: it lacks expat (libexpat1-dev)"},
    {"slurm", tt_import_slurm_conf, .marks = {"SwitchName", "BlockName"}},
    [SLURM_YAML] = {"slurm-yaml", tt_import_slurm_yaml,
                    .marks = {"- topology:", "- {topology:", "cluster_default:"}},
    {"ibnetdiscover", tt_import_ibnetdiscover,
     .marks = {"# Topology file:", "vendid=", "switchguid=", "caguid="}},
    {"amd-smi", tt_import_amd_smi,
     .marks = {"ACCESS TABLE", "WEIGHT TABLE", "HOPS TABLE", "LINK TYPE TABLE"}},
    {"rocm-smi", tt_import_rocm_smi,
     .marks = {"ROCm System", "Weight between", "Link Type between"}},
    {"npu-smi", tt_import_npu_smi, .marks = {"NPU0", "NPU1", "Phy-ID"}},
    {"nvidia-smi", tt_import_nvidia_smi, .marks = {"GPU0", "GPU1"}},
};

void tt_settle(tt_provenance *provenance, const char *setting)
{
    char pattern[300];
    snprintf(pattern, sizeof pattern, "%.*s", (int)strcspn(setting, "="), setting);
    /* Assumptions call a type by its own name. */
    char *type = strstr(pattern, ".flops.");
    int dtype = type ? tt_dtype_find(type += strlen(".flops.")) : TT_DTYPES;
    if (dtype < TT_DTYPES)
        *type = '\0';
    tt_append(pattern, sizeof pattern, "%s[.=]*", dtype < TT_DTYPES ? tt_dtypes[dtype].name : "");
    size_t kept = 0;
    for (size_t i = 0; i < provenance->nassumptions; i++)
        if (fnmatch(pattern, provenance->assumptions[i].setting, 0) != 0)
            provenance->assumptions[kept++] = provenance->assumptions[i];
    provenance->nassumptions = kept;
}

static bool has_line(const char *text, const char *start)
{
    for (; *text; text += strcspn(text, "\n")) {
        text += strspn(text, " \t\n=|");
        if (strncasecmp(text, start, strlen(start)) == 0)
            return true;
    }
    return false;
}

static bool has_key(const char *text, const char *key)
{
    while ((text = strstr(text, key))) {
        text += strlen(key);
        if (text[strspn(text, "\"' ")] == ':')
            return true;
    }
    return false;
}

static bool has_only_comments(const char *text)
{
    for (text += strspn(text, " \t\n"); *text == '#'; text += strspn(text, " \t\n"))
        text += strcspn(text, "\n");
    return !*text;
}

/* Many programs print a line with "version:" or "node:", so those alone say little. */
static bool has_own_keys(const char *text)
{
    return has_key(text, "memory_bandwidth") || has_key(text, "fabric") ||
           (has_key(text, "version") && (has_key(text, "node") || has_key(text, "devices")));
}

/* Tutti's own may be in YAML's flow style, without marks. Its reader also words an empty file. */
static const file_format *recognise(const char *text)
{
    bool own = has_own_keys(text);
    for (const file_format *f = formats + !own; f < formats + TT_LENGTH(formats); f++)
        for (const char *const *mark = f->marks; *mark; mark++)
            if (has_line(text, *mark))
                return f;
    /* Slurm's YAML with its keys sorted, or as JSON. */
    if (!own && has_key(text, "topology") && (has_key(text, "switches") || has_key(text, "blocks")))
        return &formats[SLURM_YAML];
    return own || has_only_comments(text) ? formats : NULL;
}

static tutti_status import_with(const file_format *format, tt_import *import)
{
    if (!format->import)
        return tt_refuse(import, 0, "%s", format->lack);
    tt_document_start(import->document, import->name, import->error);
    tt_add_value(import->document, TT_ROOT, "version", "%d", TT_TOPOLOGY_VERSION);
    TT_TRY(format->import(import));
    return import->document->incomplete ? tt_fail_memory(import->error) : TUTTI_OK;
}

static bool is_file(const char *path)
{
    struct stat file;
    return strcmp(path, "-") == 0 || (stat(path, &file) == 0 && !S_ISDIR(file.st_mode));
}

static tutti_status open_source(const tt_description *d, tt_source *s)
{
    int nnodes = d->request.nnodes;
    tt_import import = {s->path,
                        .nnodes = nnodes,
                        .networked = nnodes > 1 || *d->fabric.path,
                        .document = &s->document,
                        .provenance = &s->provenance,
                        .error = d->error};
    if (!strchr(s->path, '/') && !is_file(s->path)) {
        if (strcmp(s->path, "host") == 0) {
            s->provenance.format = host.name;
            return import_with(&host, &import);
        }
        char shipped[PATH_MAX];
        TT_TRY(tt_find_shipped("topologies", s->path, shipped, d->error));
        memcpy(s->path, shipped, strlen(shipped) + 1);
    }
    TT_TRY(tt_text_read(s->path, &import.text, d->error));
    const file_format *found = recognise(import.text);
    tutti_status status;
    if (!found)
        status = tt_refuse(&import, 1, "this is none of " TT_KNOWN_FORMATS);
    else if (found != formats)
        status = import_with(found, &import);
    else
        status = tt_document_parse(&s->document, (tt_origin){s->path, true}, import.text, d->error);
    s->provenance.format = found ? found->name : NULL;
    free(import.text);
    return status;
}

static tutti_status take_fabric(tt_description *d)
{
    tt_document *from = &d->fabric.document, *to = &d->node.document;
    TT_TRY(open_source(d, &d->fabric));
    if (!tt_document_find(from, tt_document_node(from, 1), "fabric"))
        return tt_fail_in(d->error, d->fabric.path, 0, "this comes after a +, but has no fabric");
    const char *format = d->node.provenance.format;
    if (strstr(format, "slurm") || strcmp(format, "ibnetdiscover") == 0)
        return tt_fail_in(d->error, d->node.path, 0, "a fabric's file comes after the +");
    TT_TRY(tt_check_version(from, TT_TOPOLOGY_VERSION));
    TT_TRY(tt_document_take(to, from, "nodes"));
    TT_TRY(tt_document_take(to, from, "fabric"));
    tt_provenance *all = &d->node.provenance, *more = &d->fabric.provenance;
    tt_settle(all, "fabric");
    tt_settle(more, "node");
    for (size_t i = 0; i < more->nassumptions && all->nassumptions < TT_MAX_ASSUMPTIONS; i++)
        all->assumptions[all->nassumptions++] = more->assumptions[i];
    return TUTTI_OK;
}

/* A + parts two names only where the whole is no file. */
static tutti_status split_name(tt_description *d)
{
    const char *name = d->request.name;
    if (!*name || strlen(name) >= PATH_MAX)
        return tt_fail(d->error, TUTTI_ERR_ARGUMENT, "the topology's name is empty or too long");
    const char *plus = is_file(name) ? NULL : strrchr(name, '+');
    for (const char *other = plus ? strchr(name, '+') : NULL; other != plus;
         other = strchr(other + 1, '+'))
        if (is_file(other + 1)) {
            plus = other;
            break;
        }
    if (!plus || plus == name || !plus[1])
        plus = strchr(name, '\0');
    tt_append(d->node.path, PATH_MAX, "%.*s", (int)(plus - name), name);
    tt_append(d->fabric.path, PATH_MAX, "%s", *plus ? plus + 1 : "");
    return TUTTI_OK;
}

tutti_status tt_description_open(tt_description *d, tt_topology_request request, tt_error *error)
{
    *d = (tt_description){.request = request, .error = error};
    TT_TRY(split_name(d));
    TT_TRY(open_source(d, &d->node));
    return *d->fabric.path ? take_fabric(d) : TUTTI_OK;
}

void tt_description_close(tt_description *d)
{
    yaml_document_delete(&d->node.document.yaml);
    yaml_document_delete(&d->fabric.document.yaml);
}

tutti_status tt_topology_read(tt_topology *topology, const tt_topology_request *request,
                              tt_provenance *provenance, tt_error *error)
{
    *topology = (tt_topology){0};
    /* The program's own locale may have a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return tt_fail_memory(error);
    locale_t own = uselocale(plain);
    tt_description d;
    tutti_status status = tt_description_open(&d, *request, error);
    if (status == TUTTI_OK)
        status = tt_topology_interpret(topology, &d.node.document, request->nnodes);
    if (status == TUTTI_OK)
        status = tt_topology_join_parallel(topology, NULL, error);
    if (status != TUTTI_OK)
        tt_topology_free(topology);
    else if (provenance)
        *provenance = d.node.provenance;
    tt_description_close(&d);
    uselocale(own);
    freelocale(plain);
    return status;
}
