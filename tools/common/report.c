#include "common/report.h"

#include "common/utf8.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *tt_program_name;

bool tt_complain(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* One call, so that the lines of several ranks do not mix. */
    fprintf(stderr, "%s: %s\n", tt_program_name ? tt_program_name : program_invocation_short_name,
            message);
    return false;
}

json_t *tt_json_text(const char *text)
{
    char *plain = text ? strdup(text) : NULL;
    for (char *at = plain; at && *at;) {
        char32_t character;
        size_t length = tt_utf8_next(at, &character);
        if (length == 0)
            *at = '?';
        at += length;
    }
    json_t *string = json_string(plain);
    free(plain);
    return string;
}

bool tt_print_json(json_t *document)
{
    bool printed = json_dumpf(document, stdout, JSON_INDENT(2)) == 0 && puts("") >= 0;
    json_decref(document);
    return printed ? tt_flush_stdout() : tt_complain("cannot write the JSON output");
}

bool tt_flush_stdout(void)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) || tt_complain("cannot write to stdout");
}

double tt_bus_factor(const char *collective, int nranks)
{
    double others = (double)(nranks - 1) / nranks;
    if (strcmp(collective, "allreduce") == 0)
        return 2 * others;
    bool whole = strcmp(collective, "broadcast") == 0 || strcmp(collective, "reduce") == 0 ||
                 strcmp(collective, "sendrecv") == 0;
    return whole ? 1 : others;
}
