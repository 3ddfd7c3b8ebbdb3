/* Slurm's lists of names, such as "login,rack[1-2]-node[01-16,20]". */
#pragma once

#include "toolkit/import/import.h"

enum { TT_MAX_HOST_NAME = 128 };

typedef tutti_status tt_name_visitor(void *context, const char *name);

/* Visits each name in order, until one fails. The visitor must limit their number. */
tutti_status tt_hostlist_expand(tt_import *import, size_t line, const char *list,
                                tt_name_visitor *visit, void *context);
