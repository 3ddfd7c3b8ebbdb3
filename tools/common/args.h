/* Strict command-line parsing. A function that returns false has said why on stderr, naming `flag`
 * and the text. */
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>

/* The exit statuses for a command line that was refused, and for a part that is not installed. */
enum { TT_EXIT_USAGE = 2, TT_EXIT_MISSING = 3 };

/* A whole number of bytes, such as 4096, 64k, 1.5G or 8MiB. K, M and G are powers of 1024. */
bool tt_arg_size(const char *flag, const char *text, size_t *bytes);

/* A decimal integer from `min` to `max`. */
bool tt_arg_int(const char *flag, const char *text, int min, int max, int *value);

/* The index of `text` among `count` names. */
bool tt_arg_choice(const char *flag, const char *text, const char *const *names, int count,
                   int *index);

/* getopt_long, with its two errors explained on stderr and both returned as '?'. `letters` must
 * start with ":", or with "+:" to stop at the first operand. */
int tt_arg_next(int argc, char **argv, const char *letters, const struct option *options);

/* The same, but 'h' prints `usage` and ends the program. */
int tt_arg_next_or_help(int argc, char **argv, const char *letters, const struct option *options,
                        const char *usage);
