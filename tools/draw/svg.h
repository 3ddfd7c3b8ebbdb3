/* Writes SVG, as a file or inside HTML. Texts and tips may be any bytes. Attributes are written as
 * they are, and so must not come from a user. */
#pragma once

#include <stdio.h>

/* A white picture, in pixels. `name` is its class, for a page's style sheet. */
void tt_svg_open(FILE *file, const char *name, double width, double height);
void tt_svg_close(FILE *file);

/* An element that holds others. Unless NULL, `tip` shows when one points at it. */
__attribute__((format(printf, 4, 5))) void
tt_svg_begin(FILE *file, const char *element, const char *tip, const char *attributes, ...);
void tt_svg_end(FILE *file, const char *element);

/* One that holds nothing but its tip. */
#define tt_svg_shape(file, element, ...)                                                           \
    (tt_svg_begin(file, element, __VA_ARGS__), tt_svg_end(file, element))

void tt_svg_text(FILE *file, double x, double y, const char *attributes, const char *text);
void tt_svg_rectangle(FILE *file, double x, double y, double width, double height,
                      const char *fill);

/* Writes any bytes as the text of an XML or HTML element or attribute. */
void tt_write_escaped(FILE *file, const char *text);
