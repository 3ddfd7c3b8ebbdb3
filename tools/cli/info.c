/* `tutti info`: what this build holds. */
#include "cli/commands.h"
#include "cli/simulator.h"
#include "common/args.h"
#include "common/report.h"
#include "load/algorithm.h"
#include "ports/backends.h"
#include "ports/platform.h"

#include <stdlib.h>

static const char usage[] = "Usage: tutti info [--json]\n\n"
                            "Lists the backends of this build, the devices found and the "
                            "algorithms.\n";

static void add_device(void *devices, const char *name, const char *description)
{
    json_array_append_new(devices, json_pack("{ss ss}", "name", name, "description", description));
}

static void add_devices(json_t *backends, json_t *devices)
{
    for (const tt_device_ops *const *entry = tt_devices; *entry; entry++) {
        json_array_append_new(backends, json_string((*entry)->name));
        (*entry)->list(add_device, devices);
    }
}

static void add_algorithms(json_t *algorithms, const tt_algorithm *const *entry)
{
    for (; *entry; entry++) {
        json_t *served = json_array();
        for (tt_collective c = 0; c < TT_COLLECTIVES; c++)
            if (tt_algorithm_serves(*entry, c))
                json_array_append_new(served, json_string(tt_collectives[c].name));
        json_array_append_new(algorithms, json_pack("{ss ss so}", "name", (*entry)->name, "summary",
                                                    (*entry)->summary, "collectives", served));
    }
}

static json_t *gather(const tt_plugins *plugins)
{
    json_t *backends = json_array(), *devices = json_array(), *algorithms = json_array();
    add_algorithms(algorithms, tt_algorithms);
    add_algorithms(algorithms, plugins->algorithms);
    add_devices(backends, devices);
    for (const tt_transport_ops *const *entry = tt_transports; *entry; entry++)
        json_array_append_new(backends, json_string((*entry)->name));
    if (tt_has_simulator())
        json_array_append_new(backends, json_string("simgrid"));
    return json_pack(
        "{so so so so}", "version",
        json_sprintf("%d.%d.%d", TUTTI_VERSION_MAJOR, TUTTI_VERSION_MINOR, TUTTI_VERSION_PATCH),
        "backends", backends, "devices", devices, "algorithms", algorithms);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_names(const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        printf("%s%s", i ? ", " : "", json_string_value(json_array_get(names, i)));
    putchar('\n');
}

static void print_text(const json_t *info)
{
    size_t index;
    json_t *item;
    printf("Tutti %s\n\nBackends: ", text_of(info, "version"));
    print_names(json_object_get(info, "backends"));
    puts("\nDevices:");
    json_array_foreach(json_object_get(info, "devices"), index, item)
        printf("  %-18s%s\n", text_of(item, "name"), text_of(item, "description"));
    puts("\nAlgorithms:");
    json_array_foreach(json_object_get(info, "algorithms"), index, item)
    {
        printf("  %-18s%s\n%20s", text_of(item, "name"), text_of(item, "summary"), "");
        print_names(json_object_get(item, "collectives"));
    }
}

int tt_command_info(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool json = false;
    for (int letter; (letter = tt_arg_next_or_help(argc, argv, ":h", options, usage)) != -1;
         json = true)
        if (letter != 'j')
            return TT_EXIT_USAGE;
    if (optind < argc) {
        tt_complain("unexpected argument '%s' (try --help)", argv[optind]);
        return TT_EXIT_USAGE;
    }
    tt_plugins plugins;
    tt_error error;
    if (tt_plugins_load(&plugins, &error) != TUTTI_OK) {
        tt_complain("%s", error.text);
        return EXIT_FAILURE;
    }
    if (tt_locality_load(&error) != TUTTI_OK)
        tt_complain("packages, NUMA nodes and NICs are not discovered: %s", error.text);
    json_t *info = gather(&plugins);
    if (json)
        return tt_print_json(info) ? EXIT_SUCCESS : EXIT_FAILURE;
    print_text(info);
    json_decref(info);
    return EXIT_SUCCESS;
}
