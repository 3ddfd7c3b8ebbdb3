/* File names and other bytes from outside need not be UTF-8, but JSON and XML must be. */
#pragma once

#include <stddef.h>
#include <uchar.h>

/* Gives the first character of a string, and its length: 0 if the bytes there are not UTF-8. */
size_t tt_utf8_next(const char *text, char32_t *character);
