/* Slurm's topology.conf, of the tree or the block kind. */
#include "toolkit/import/slurm.h"

#include <string.h>

/* Slurm itself makes no use of LinkSpeed, which has no unit. Level, BlockIndex and BlockSize come
 * from `scontrol show topology`, which also lists for each upper switch the nodes of those below.
 */
static tutti_status read_line(tt_slurm *slurm, tt_import *import, size_t number, char *line)
{
    enum { SWITCH, BLOCK, NODES, SWITCHES, SPEED, LEVEL, SIZES, INDEX, SIZE, KEYS };
    static const char *const keys[KEYS] = {"SwitchName", "BlockName",  "Nodes",
                                           "Switches",   "LinkSpeed",  "Level",
                                           "BlockSizes", "BlockIndex", "BlockSize"};
    const char *values[KEYS] = {"", "", "", "", "", "", "", "", ""};
    for (char *word; (word = strsep(&line, " \t"));) {
        if (!*word)
            continue;
        const char *name = strsep(&word, "=");
        size_t key = 0;
        while (key < KEYS && strcasecmp(name, keys[key]) != 0)
            key++;
        if (key == KEYS || !word)
            return tt_refuse(import, number,
                             "\"%.40s\" is not one of SwitchName=, Switches=, Nodes=, LinkSpeed=, "
                             "BlockName= and BlockSizes=",
                             name);
        if (*values[key])
            return tt_refuse(import, number, "the line has %s twice", keys[key]);
        word += *word == '"';
        values[key] = strsep(&word, "\"");
    }
    const char *name = *values[BLOCK] ? values[BLOCK] : values[SWITCH];
    const char *nodes = *values[SWITCHES] && *values[LEVEL] ? "" : values[NODES];
    if (*name)
        return tt_slurm_add(
            slurm, (tt_slurm_entry){number, name, nodes, values[SWITCHES], *values[BLOCK] != '\0'});
    return *values[SIZES] ? TUTTI_OK
                          : tt_refuse(import, number, "the line lacks SwitchName or BlockName");
}

static void close_up_equals_signs(char *line)
{
    char *out = line;
    for (const char *at = line; *at; at++) {
        size_t blanks = strspn(at, " \t");
        if (blanks)
            at += at[blanks] == '=' ? blanks : blanks - 1;
        *out++ = *at;
        if (*at != '=')
            continue;
        /* A value may be empty, and the next key follow. */
        const char *next = at + 1 + strspn(at + 1, " \t");
        size_t word = strcspn(next, " \t=");
        if (next[word + strspn(next + word, " \t")] != '=')
            at = next - 1;
    }
    *out = '\0';
}

static tutti_status read_lines(tt_slurm *slurm, void *context)
{
    tt_import *import = context;
    size_t next = 1;
    for (char *rest = import->text; rest;) {
        char *line = rest, *out = rest;
        size_t number = next++;
        for (; *rest && *rest != '\n'; rest += *rest != '\0') {
            if (*rest == '#')
                rest += strcspn(rest, "\n") - 1;
            else if (*rest == '\\' && rest[1 + strspn(rest + 1, " \t")] == '\n')
                next++, rest = strchr(rest, '\n');
            else
                *out++ = *rest;
        }
        rest = *rest ? rest + 1 : NULL;
        *out = '\0';
        line += strspn(line, " \t");
        close_up_equals_signs(line);
        if (strncasecmp(line, "include", 7) == 0 && (line[7] == ' ' || line[7] == '\t'))
            tt_assume(import,
                      "the file that line %zu includes lists no nodes or switches; else put its "
                      "text there\nfabric.kind=graph",
                      number);
        else if (strchr(line, '=') || strchr(line, '[') || strchr(line, ','))
            TT_TRY(read_line(slurm, import, number, line));
    }
    return TUTTI_OK;
}

tutti_status tt_import_slurm_conf(tt_import *import)
{
    return tt_slurm_import(import, read_lines, import);
}
