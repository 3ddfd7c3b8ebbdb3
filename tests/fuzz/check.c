#include "check.h"

#include "draw/topology.h"
#include "toolkit/text/text.h"
#include "topology/same.h"

#include <sys/mman.h>
#include <unistd.h>

/* Larger ones would take all the fuzzer's time. */
enum { MOST_EDGES = 4096 };

static void require(bool holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "%s\n", otherwise);
        abort();
    }
}

const char *tt_file_with(const void *bytes, size_t size)
{
    static char path[32];
    static int file = -1;
    if (file >= 0)
        close(file);
    file = memfd_create("input", 0);
    require(write(file, bytes, size) == (ssize_t)size, "cannot write the input");
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return path;
}

static void check_result(const tt_topology *topology, const char *yaml, size_t size)
{
    tt_topology again;
    tt_error error;
    tt_variant request = {.name = tt_file_with(yaml, size)};
    require(tt_variant_load(&again, &request, NULL, &error) == TUTTI_OK, error.text);
    require(tt_same_topology(topology, &again), "the YAML gives another topology");
    tt_topology_free(&again);
    FILE *sink = fopen("/dev/null", "w");
    require(sink && tt_topology_draw(sink, topology, "", NULL, &error) == TUTTI_OK, "no drawing");
    fclose(sink);
}

void tt_check_request(tt_variant request)
{
    char *yaml = NULL;
    size_t size;
    tt_topology topology;
    tt_error error;
    request.yaml = open_memstream(&yaml, &size);
    tutti_status status = tt_variant_load(&topology, &request, NULL, &error);
    fclose(request.yaml);
    if (status != TUTTI_OK)
        require(status == TUTTI_ERR_ARGUMENT && !strpbrk(error.text, "\033\n"), error.text);
    else if (topology.edges.count <= MOST_EDGES && size <= TT_MAX_FILE_BYTES)
        check_result(&topology, yaml, size);
    tt_topology_free(&topology);
    free(yaml);
}
