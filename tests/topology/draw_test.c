#include "draw/topology.h"
#include "loading.h"

#include <expat.h>

static char *svg;

static void clean_up(void)
{
    unload();
    free(svg);
}

TestSuite(draw, .fini = clean_up);

static void draw(const char *title, const double *loads)
{
    size_t size;
    free(svg);
    FILE *file = open_memstream(&svg, &size);
    cr_assert_eq(tt_topology_draw(file, &machine, title, loads, &error), TUTTI_OK);
    fclose(file);
    XML_Parser parser = XML_ParserCreate(NULL);
    cr_assert_eq(XML_Parse(parser, svg, (int)size, true), XML_STATUS_OK, "%s", svg);
    XML_ParserFree(parser);
    cr_assert(!strstr(svg, "nan") && !strstr(svg, "href"));
}

static int occurrences(const char *part)
{
    int count = 0;
    for (const char *at = svg; (at = strstr(at, part)); at++)
        count++;
    return count;
}

Test(draw, every_part_and_link_appears_once)
{
    load("dgx1-v100", 4, SET("fabric.kind=fat_tree", "fabric.nodes_per_leaf=2"));
    draw("", NULL);
    cr_assert_eq(occurrences("<g><title>"), (4 + 2 + 1) + (8 + 4 + 2 + 4));
    cr_assert_eq(occurrences("</title></path>"), (4 + 2) + (16 + 16 + 1));
    cr_assert(strstr(svg, "node.3 to leaf.1: 4 x 12.5 GB/s"));
}

Test(draw, names_stay_text)
{
    load("cpu-ethernet", 0);
    strcpy(machine.vertices.items[0].name, "<script>&\"");
    draw("</text><script>\033\xff\xed\xa0\x80 \u00e9", NULL);
    cr_assert_not(strstr(svg, "<script"));
    cr_assert(strstr(svg, "&#60;script&#62;????? \u00e9"));
}

Test(draw, loads_colour_links_and_choose_the_node)
{
    load("dgx-h100", 3);
    double loads[256] = {0};
    loads[route_between(17, 18, 0).edges[1]] = 1;
    draw("", loads);
    cr_assert(strstr(svg, "Inside node 2, the busiest"));
    cr_assert(strstr(svg, "\"#b9141e\"><title>gpu.2 to nvswitch: 1 x 450 GB/s, 100% used"));
    cr_assert_eq(occurrences(", 0% used"), 3 + 15);
}
