/* The output of `nvidia-smi topo -m`. */
#include "toolkit/import/matrix.h"

#include <string.h>

static bool read_cell(const char *word, tt_relation *relation)
{
    if (strncmp(word, "NV", 2) != 0)
        return tt_read_meeting(word, relation);
    unsigned long links = strtoul(word + 2, NULL, 10);
    relation->links = (uint8_t)links;
    return links >= 1 && links <= UINT8_MAX && !word[2 + strspn(word + 2, "0123456789")];
}

/* The table shows a switch as a full set of links to every peer, which is more than a GPU has.
 * Returns the most links on one GPU. */
static int find_switch(tt_matrix *m)
{
    int most_in_all = 0, most_to_one = 0;
    bool uniform = true;
    for (size_t a = 0; a < m->ndevices; a++) {
        int in_all = 0;
        for (size_t b = 0; b < m->ndevices; b++) {
            int links = m->cells[a][b].links;
            in_all += links;
            most_to_one = TT_MAX(most_to_one, links);
            uniform &= a == b || links > 0;
        }
        most_in_all = TT_MAX(most_in_all, in_all);
    }
    if (!uniform || most_in_all <= tt_h100.usual_links)
        return most_in_all;
    for (size_t a = 0; a < m->ndevices; a++)
        for (size_t b = 0; b < m->ndevices; b++)
            m->cells[a][b].switched = a != b;
    return most_to_one;
}

tutti_status tt_import_nvidia_smi(tt_import *import)
{
    static const tt_dialect dialect = {{"GPU"}, read_cell};
    tt_matrix *matrix = calloc(1, sizeof *matrix);
    if (!matrix)
        return tt_fail_memory(import->error);
    tutti_status status = tt_matrix_read_only(matrix, &dialect, import);
    if (status == TUTTI_OK) {
        /* The number of links is the only hint of the generation. */
        int links = find_switch(matrix);
        const tt_hardware *like = links > tt_a100.usual_links                 ? &tt_h100
                                  : links > tt_v100.usual_links || links == 0 ? &tt_a100
                                                                              : &tt_v100;
        status = tt_matrix_write(matrix, like, import);
    }
    free(matrix);
    return status;
}
