#include "common/utf8.h"

#include <endian.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

/* UCS-4 is built into the C library, and goes on where Unicode ends. */
enum { LAST_CHARACTER = 0x10ffff };

size_t tt_utf8_next(const char *text, char32_t *character)
{
    *character = (unsigned char)*text;
    if (*character < 0x80)
        return 1;
    iconv_t decoder = iconv_open("UCS-4LE", "UTF-8");
    if ((intptr_t)decoder == -1)
        return 0;
    char *in = (char *)text, *out = (char *)character;
    size_t left = strnlen(text, 4), room = sizeof *character;
    iconv(decoder, &in, &left, &out, &room);
    iconv_close(decoder);
    *character = le32toh(*character);
    return *character <= LAST_CHARACTER ? (size_t)(in - text) : 0;
}
