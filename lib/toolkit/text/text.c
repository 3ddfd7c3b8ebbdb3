#include "toolkit/text/text.h"

#include "base/util.h"

#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tt_text_disarm(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
}

void tt_complain_in(tt_error *error, const char *name, size_t line, const char *format, ...)
{
    char reason[TT_ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (line)
        tt_error_set(error, TUTTI_ERR_ARGUMENT, "%s:%zu: %s", name, line, reason);
    else
        tt_error_set(error, TUTTI_ERR_ARGUMENT, "%s: %s", name, reason);
    tt_text_disarm(error->text);
}

static size_t prefix(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0 ? strlen(start) : 0;
}

/* The length of a terminal's code. Pasting often mangles the escape character, or drops it. */
static size_t terminal_code(const char *text)
{
    static const char *const escapes[] = {"\033[", "^[[", "\ufffd[", "\u241b[", "\\033[", "\\e["};
    for (size_t i = 0; i < TT_LENGTH(escapes); i++) {
        size_t length = prefix(text, escapes[i]);
        if (length) {
            length += strspn(text + length, "0123456789;?");
            return length + (text[length] >= '@');
        }
    }
    if (prefix(text, "\033]")) { /* a window's title */
        size_t length = strcspn(text, "\a\n");
        return length + (text[length] == '\a');
    }
    /* What nvidia-smi underlines its heading with. */
    return (prefix(text, "[4m") || prefix(text, "[0m")) && text[3] != 's' ? 3 : 0;
}

static void replace_characters(char *text)
{
    static const struct {
        const char *old;
        char plain;
    } changes[] = {{"\r\r\n", '\n'}, {"\r\n", '\n'}, {"\r", '\n'},  {"\u00a0", ' '},
                   {"\u202f", ' '},  {"\ufeff", 0},  {"\u200b", 0}, {"\x1a", 0}};
    char *out = text;
    while (*text) {
        size_t length = terminal_code(text);
        for (size_t i = 0; i < TT_LENGTH(changes) && !length; i++)
            if ((length = prefix(text, changes[i].old)) && changes[i].plain)
                *out++ = changes[i].plain;
        if (length)
            text += length;
        else
            *out++ = *text++;
    }
    *out = '\0';
}

/* Such as "$ ", "bash-5.2$ ", "(env) [me@host ~]# " or "PS C:\> ". */
static bool is_prompt(const char *line)
{
    size_t length = strcspn(line, "$#%><=\"{\n");
    char sign = line[length];
    if (!sign || !strchr("$#%>", sign) || !strchr(" \n", line[length + 1]))
        return false;
    bool apart = length == 0 || line[length - 1] == ' ';
    if ((sign == '#' && apart) || (sign == '>' && length && line[length - 1] == '-'))
        return false; /* a comment starts, or one of XML's ends */
    if (sign != '>' && !memchr(line, ' ', length) && !memchr(line, '\t', length))
        return true;
    return (memchr(line, '@', length) || prefix(line, "PS ")) && !memmem(line, length, ": ", 2);
}

static void drop_surroundings(char *text)
{
    char *out = text;
    while (*text) {
        size_t length = strcspn(text, "\n");
        if (!prefix(text, "```") && !is_prompt(text)) {
            memmove(out, text, length);
            out += length;
        }
        text += length;
        if (*text)
            *out++ = *text++;
    }
    *out = '\0';
}

/* UTF-16 starts with its byte order mark, or with a character whose high byte is zero. */
static const char *encoding_of(const unsigned char *bytes, size_t size)
{
    if (size >= 2 && (bytes[0] == 0xff || !bytes[1]))
        return "UTF-16LE";
    if (size >= 2 && (bytes[0] == 0xfe || !bytes[0]))
        return "UTF-16BE";
    return NULL;
}

/* `text` has room for twice the bytes. Half a character is passed over, as in a file cut short. */
static bool convert(const char *encoding, const void *bytes, size_t *size, char *text)
{
    iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);
    if ((intptr_t)converter == -1)
        return false;
    char *in = (char *)bytes, *out = text;
    size_t left = *size, room = 2 * *size;
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    *size = (size_t)(out - text);
    return true;
}

static tutti_status decode(const char *name, const void *bytes, size_t size, char **text,
                           tt_error *error)
{
    if (size > TT_MAX_FILE_BYTES)
        return tt_fail_in(error, name, 0, "the file is larger than %d MiB",
                          TT_MAX_FILE_BYTES >> 20);
    char *plain = calloc(2 * size + 1, 1);
    if (!plain)
        return tt_fail_memory(error);
    const char *encoding = encoding_of(bytes, size);
    if (!encoding)
        memcpy(plain, bytes, size);
    if ((encoding && !convert(encoding, bytes, &size, plain)) || strlen(plain) != size) {
        free(plain);
        return tt_fail_in(error, name, 0, "this is not text; save it as UTF-8 or UTF-16");
    }
    replace_characters(plain);
    *text = plain;
    return TUTTI_OK;
}

tutti_status tt_text_clean(const char *name, const void *bytes, size_t size, char **text,
                           tt_error *error)
{
    TT_TRY(decode(name, bytes, size, text, error));
    drop_surroundings(*text);
    return TUTTI_OK;
}

tutti_status tt_text_read_session(const char *path, char **text, tt_error *error)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!file)
        return tt_fail_errno(error, "cannot open %s", path);
    char *bytes = malloc(TT_MAX_FILE_BYTES + 1);
    size_t size = bytes ? fread(bytes, 1, TT_MAX_FILE_BYTES + 1, file) : 0;
    tutti_status status = !bytes         ? tt_fail_memory(error)
                          : ferror(file) ? tt_fail_errno(error, "cannot read %s", path)
                                         : decode(path, bytes, size, text, error);
    free(bytes);
    if (file != stdin)
        fclose(file);
    return status;
}

tutti_status tt_text_read(const char *path, char **text, tt_error *error)
{
    TT_TRY(tt_text_read_session(path, text, error));
    drop_surroundings(*text);
    return TUTTI_OK;
}
