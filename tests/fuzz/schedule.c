/* An input is a schedule file or MSCCL's XML. One that is proved must also be after it is saved. */
#include "check.h"
#include "save/save.h"
#include "toolkit/script/load.h"
#include "toolkit/script/script.h"

#include <string.h>

/* Larger ones would take all the fuzzer's time. */
enum { MOST_USES = 1 << 14 };

static tt_script script;

static void require(bool holds, const tt_error *error)
{
    if (!holds) {
        fprintf(stderr, "%s\n", error->text);
        abort();
    }
}

static void replay(tt_builder *builder, const tt_request *request)
{
    tt_script_replay(&script, builder, request);
}

static void save_and_read_again(void)
{
    tt_algorithm algorithm = {.name = "input"};
    algorithm.build[script.collective] = replay;
    tt_request request = {script.collective, .nranks = script.nranks, .root = script.root};
    char *text = NULL;
    size_t size;
    tt_error error;
    FILE *memory = open_memstream(&text, &size);
    require(tt_algorithm_save(&algorithm, request, NULL, memory, &error) == TUTTI_OK, &error);
    fclose(memory);
    tt_script again = {.source = "saved"};
    require(tt_script_read(&again, text, &error) == TUTTI_OK &&
                tt_script_prove(&again, &error) == TUTTI_OK,
            &error);
    tt_script_free(&again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *bytes = calloc(size + 1, 1);
    if (!bytes)
        return 0;
    tt_error error;
    script = (tt_script){.source = "input"};
    tutti_status status = tt_script_parse(&script, memcpy(bytes, data, size), size, &error);
    if (status == TUTTI_OK && script.uses <= MOST_USES &&
        (status = tt_script_prove(&script, &error)) == TUTTI_OK)
        save_and_read_again();
    if (status != TUTTI_OK)
        require(strncmp(error.text, "input:", 6) == 0 && !strpbrk(error.text, "\033\n"), &error);
    tt_script_free(&script);
    free(bytes);
    return 0;
}
