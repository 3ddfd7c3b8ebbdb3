/* Reads a workload from a file, a recording or a shipped name. */
#include "sim/workload/reader.h"
#include "toolkit/text/shipped.h"
#include "toolkit/text/text.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1 };

static tutti_status interpret(tt_workload_reader *r, tt_program *program)
{
    tt_document *d = &r->document;
    enum { VERSION, EFFICIENCY, GROUPS, STEPS, TRUNCATED };
    tt_field fields[] = {{"version", true, NULL},
                         {"efficiency", false, NULL},
                         {"groups", false, NULL},
                         {"steps", true, NULL},
                         {"truncated", false, NULL}};
    r->efficiency = 1;
    TT_TRY(tt_check_version(d, FORMAT_VERSION));
    TT_TRY(tt_read_fields(d, (tt_field){"a workload", true, tt_document_node(d, 1)}, fields,
                          TT_LENGTH(fields)));
    TT_TRY(tt_read_figure(d, fields[EFFICIENCY], &tt_fractions, &r->efficiency));
    TT_TRY(tt_read_flag(d, fields[TRUNCATED], &program->truncated));
    TT_TRY(tt_read_rank_groups(r, fields[GROUPS]));
    return tt_read_steps(r, fields[STEPS], program);
}

static tutti_status read_file(tt_workload_reader *r, const char *path, tt_error *error)
{
    tt_program *program;
    TT_TRY(tt_workload_add_program(r->workload, path, &program, error));
    TT_TRY(tt_document_load(&r->document, path, error));
    tutti_status status = interpret(r, program);
    yaml_document_delete(&r->document.yaml);
    return status;
}

static const char *rank_file(char *path, const char *folder, int rank)
{
    *path = '\0';
    tt_append(path, PATH_MAX, "%s/rank-%d.yaml", folder, rank);
    return path;
}

static tutti_status read_folder(tt_workload_reader *r, const char *folder, tt_error *error)
{
    char path[PATH_MAX];
    int nranks = 0;
    while (access(rank_file(path, folder, nranks), F_OK) == 0)
        nranks++;
    if (nranks == 0)
        return tt_fail_in(error, folder, 0, "not a recording, since it has no rank-0.yaml");
    if (nranks > r->site.nranks)
        return tt_fail_in(error, folder, 0, "%d ranks were recorded, and the job has only %d",
                          nranks, r->site.nranks);
    TT_TRY(tt_workload_begin(r->workload, nranks, error));
    for (r->rank = 0; r->rank < nranks; r->rank++)
        TT_TRY(read_file(r, rank_file(path, folder, r->rank), error));
    for (size_t g = 0; g < r->workload->groups.count; g++) {
        const tt_group *group = &r->workload->groups.items[g];
        if (group->members && tt_group_place(group, -1) >= 0)
            return tt_fail_in(error, folder, 0,
                              "no rank has place %d in group %s: a file is missing, or is left "
                              "from another run",
                              tt_group_place(group, -1), group->name);
    }
    return TUTTI_OK;
}

tutti_status tt_workload_load(tt_workload *workload, const char *name, tt_workload_site site,
                              tt_error *error)
{
    *workload = (tt_workload){0};
    tt_workload_reader reader = {workload, site, .rank = -1, .budget = TT_MAX_ACTIONS};
    struct stat facts;
    bool exists = stat(name, &facts) == 0;
    if (exists && S_ISDIR(facts.st_mode))
        return read_folder(&reader, name, error);
    char shipped[PATH_MAX];
    if (!exists && !strchr(name, '/') && strcmp(name, "-") != 0) {
        TT_TRY(tt_find_shipped("workloads", name, shipped, error));
        name = shipped;
    }
    TT_TRY(tt_workload_begin(workload, site.nranks, error));
    return read_file(&reader, name, error);
}
