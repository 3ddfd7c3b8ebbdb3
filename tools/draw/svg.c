#include "draw/svg.h"

#include "common/utf8.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

/* Not a control character, and not one of the two others that XML forbids. */
static bool is_shown(char32_t character)
{
    if (character < 0xa0)
        return character == '\n' || (character >= ' ' && character < 0x7f);
    return character != 0xfffe && character != 0xffff;
}

void tt_write_escaped(FILE *file, const char *text)
{
    while (*text) {
        char32_t character;
        size_t length = tt_utf8_next(text, &character);
        if (length == 0 || !is_shown(character))
            fputc('?', file);
        else if (strchr("<>&\"'", *text))
            fprintf(file, "&#%d;", *text);
        else
            fwrite(text, 1, length, file);
        text += length ? length : 1;
    }
}

void tt_svg_begin(FILE *file, const char *element, const char *tip, const char *attributes, ...)
{
    fprintf(file, "<%s%s", element, attributes ? " " : "");
    va_list arguments;
    va_start(arguments, attributes);
    if (attributes)
        vfprintf(file, attributes, arguments);
    va_end(arguments);
    fputc('>', file);
    if (tip) {
        fputs("<title>", file);
        tt_write_escaped(file, tip);
        fputs("</title>", file);
    }
}

void tt_svg_end(FILE *file, const char *element)
{
    fprintf(file, "</%s>\n", element);
}

void tt_svg_open(FILE *file, const char *name, double width, double height)
{
    tt_svg_begin(file, "svg", NULL,
                 "xmlns=\"http://www.w3.org/2000/svg\" class=\"%s\" width=\"%.0f\" height=\"%.0f\" "
                 "viewBox=\"0 0 %.0f %.0f\" font-family=\"sans-serif\" font-size=\"12\" "
                 "fill=\"#1f2733\"",
                 name, width, height, width, height);
    tt_svg_rectangle(file, 0, 0, width, height, "#fff");
}

void tt_svg_close(FILE *file)
{
    tt_svg_end(file, "svg");
}

void tt_svg_text(FILE *file, double x, double y, const char *attributes, const char *text)
{
    tt_svg_begin(file, "text", NULL, "x=\"%.1f\" y=\"%.1f\" %s", x, y, attributes);
    tt_write_escaped(file, text);
    tt_svg_end(file, "text");
}

void tt_svg_rectangle(FILE *file, double x, double y, double width, double height, const char *fill)
{
    tt_svg_shape(file, "rect", NULL,
                 "x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"", x, y, width,
                 height, fill);
}
