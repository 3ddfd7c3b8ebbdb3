/* Text as people save and paste it, made plain. Lines keep their numbers. */
#pragma once

#include "base/error.h"

enum { TT_MAX_FILE_BYTES = 1 << 20, TT_MAX_NAME = 32 };

#define TT_NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* Gives UTF-8 with \n, without byte order marks, colour codes, no-break spaces, shell prompts or
 * Markdown's fences. The caller frees `text`. The path "-" is the standard input. */
tutti_status tt_text_read(const char *path, char **text, tt_error *error);
tutti_status tt_text_clean(const char *name, const void *bytes, size_t size, char **text,
                           tt_error *error);
/* Keeps the lines with prompts, for the commands on them. */
tutti_status tt_text_read_session(const char *path, char **text, tt_error *error);

/* An error that starts with a file's name and, unless 0, a line. The arguments may point into the
 * error's own text. */
__attribute__((format(printf, 4, 5))) void tt_complain_in(tt_error *error, const char *name,
                                                          size_t line, const char *format, ...);
#define tt_fail_in(error, name, line, ...)                                                         \
    (tt_complain_in(error, name, line, __VA_ARGS__), TUTTI_ERR_ARGUMENT)

/* Replaces control characters, so that quoted text cannot drive a terminal. */
void tt_text_disarm(char *text);
