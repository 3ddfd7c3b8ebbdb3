#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void tt_log_print(int rank, int nranks, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "tutti [%d/%d] %s\n", rank, nranks, line);
}
