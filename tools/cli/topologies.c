#include "cli/topologies.h"

#include "base/collective.h"
#include "common/args.h"
#include "common/report.h"
#include "variant/variant.h"

#include <string.h>

bool tt_add_setting(tt_topology_arguments *arguments, const char *setting)
{
    if (arguments->nsettings == TT_MAX_SETTINGS)
        return tt_complain("--set: more than %d settings", TT_MAX_SETTINGS);
    arguments->settings[arguments->nsettings++] = setting;
    return true;
}

bool tt_topology_option(tt_topology_arguments *arguments, int option)
{
    if (option == TT_NODES_OPTION)
        return tt_arg_int("--nodes", optarg, 1, TT_MAX_RANKS, &arguments->nnodes);
    return option == TT_SET_OPTION && tt_add_setting(arguments, optarg);
}

void tt_print_assumptions(FILE *stream, const tt_provenance *provenance)
{
    if (provenance->nassumptions)
        fputs("Assumed, where the file does not say:\n", stream);
    for (size_t i = 0; i < provenance->nassumptions; i++) {
        const tt_assumption *assumed = &provenance->assumptions[i];
        const char *quote = strpbrk(assumed->setting, "*[{") ? "'" : "";
        bool fits = strlen(assumed->text) <= 46;
        fprintf(stream, "  %-46s%s%*s--set %s%s%s\n", assumed->text, fits ? "" : "\n",
                fits ? 1 : 49, "", quote, assumed->setting, quote);
    }
}

bool tt_load_topology(tt_topology *topology, const tt_topology_arguments *arguments,
                      tt_provenance *provenance, FILE *yaml)
{
#ifdef TT_HAVE_YAML
    tt_variant variant = {arguments->name, arguments->nnodes, arguments->settings,
                          arguments->nsettings, yaml};
    tt_provenance own;
    tt_error error;
    if (tt_variant_load(topology, &variant, provenance ? provenance : &own, &error) != TUTTI_OK)
        return tt_complain("%s", error.text);
    if (!provenance)
        tt_print_assumptions(stderr, &own);
    return true;
#else
    (void)topology, (void)provenance, (void)yaml;
    return tt_complain("cannot read %s: this build has no libyaml (Debian package libyaml-dev)",
                       arguments->name);
#endif
}
