#include "variant/variant.h"

#include "toolkit/topology/load.h"
#include "toolkit/topology/read.h"
#include "variant/edit.h"

#include <string.h>

/* Consumes the document's nodes. */
static tutti_status emit(tt_document *document, FILE *file)
{
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        return tt_fail_memory(document->error);
    yaml_emitter_set_output_file(&emitter, file);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, 100);
    document->yaml.start_implicit = document->yaml.end_implicit = true;
    bool written = yaml_emitter_dump(&emitter, &document->yaml) && yaml_emitter_close(&emitter) &&
                   yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    return written ? TUTTI_OK : tt_fail(document->error, TUTTI_ERR_SYSTEM, "cannot write YAML");
}

static tutti_status write_yaml(tt_source *source, const tt_variant *variant, int nnodes)
{
    char setting[32];
    snprintf(setting, sizeof setting, "nodes=%d", nnodes);
    if (variant->nnodes)
        TT_TRY(tt_document_set(&source->document, setting));
    for (size_t i = 0; i < source->provenance.nassumptions; i++) {
        const tt_assumption *assumed = &source->provenance.assumptions[i];
        fprintf(variant->yaml, "# Assumed for %.*s: %s\n", (int)strcspn(assumed->setting, "="),
                assumed->setting, assumed->text);
    }
    return emit(&source->document, variant->yaml);
}

static tutti_status vary(tt_topology *topology, tt_source *source, const tt_variant *variant)
{
    for (size_t i = 0; i < variant->nsettings; i++) {
        TT_TRY(tt_document_set(&source->document, variant->settings[i]));
        tt_settle(&source->provenance, variant->settings[i]);
    }
    TT_TRY(tt_topology_interpret(topology, &source->document, variant->nnodes));
    return variant->yaml ? write_yaml(source, variant, topology->nnodes) : TUTTI_OK;
}

tutti_status tt_variant_load(tt_topology *topology, const tt_variant *variant,
                             tt_provenance *provenance, tt_error *error)
{
    *topology = (tt_topology){0};
    tt_description description;
    tt_topology_request request = {variant->name, variant->nnodes};
    tutti_status status = tt_description_open(&description, request, error);
    if (status == TUTTI_OK)
        status = vary(topology, &description.node, variant);
    if (status != TUTTI_OK)
        tt_topology_free(topology);
    else if (provenance)
        *provenance = description.node.provenance;
    tt_description_close(&description);
    return status;
}
