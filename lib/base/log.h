#pragma once

/* Writes one line to stderr. */
__attribute__((format(printf, 3, 4))) void tt_log_print(int rank, int nranks, const char *format,
                                                        ...);
