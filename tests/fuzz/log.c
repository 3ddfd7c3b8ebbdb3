/* An input is the output of nccl-tests. */
#include "sim/calibrate/log.h"
#include "check.h"
#include "toolkit/text/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tt_runs runs = {0};
    tt_error error;
    char *text = NULL;
    if (tt_text_read_session(tt_file_with(data, size), &text, &error) == TUTTI_OK &&
        tt_log_parse(&runs, "input", text, &error) == TUTTI_OK && runs.count == 0)
        abort();
    for (size_t i = 0; i < runs.count; i++)
        for (size_t row = 0; row < runs.items[i].rows.count; row++)
            if (runs.items[i].rows.items[row].bytes == 0 ||
                !(runs.items[i].rows.items[row].seconds > 0))
                abort();
    tt_runs_free(&runs);
    free(text);
    return 0;
}
