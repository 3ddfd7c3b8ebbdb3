#include "toolkit/text/text.h"

#include "base/util.h"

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

/* Nothing that is read lies beyond the first plane, so a surrogate becomes a question mark. */
static size_t from_utf16(const unsigned char *in, size_t size, bool big_endian, char *text)
{
    char *out = text;
    for (size_t i = 0; i + 1 < size; i += 2) {
        unsigned code = (unsigned)in[i + !big_endian] << 8 | in[i + big_endian];
        if (code >= 0xd800 && code < 0xe000)
            code = '?';
        if (code >= 0x800)
            *out++ = (char)(0xe0 | code >> 12);
        if (code >= 0x80)
            *out++ = (char)((code >= 0x800 ? 0x80 : 0xc0) | (code >> 6 & 0x3f));
        *out++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    }
    return (size_t)(out - text);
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

static tutti_status decode(const char *name, const void *bytes, size_t size, char **text,
                           tt_error *error)
{
    const unsigned char *in = bytes;
    if (size > TT_MAX_FILE_BYTES)
        return tt_fail_in(error, name, 0, "the file is larger than %d MiB",
                          TT_MAX_FILE_BYTES >> 20);
    char *plain = calloc(2 * size + 1, 1);
    if (!plain)
        return tt_fail_memory(error);
    bool little = size >= 2 && (in[0] == 0xff || !in[1]);
    if (little || (size >= 2 && (in[0] == 0xfe || !in[0])))
        size = from_utf16(in, size, !little, plain);
    else
        memcpy(plain, in, size);
    if (strlen(plain) != size) {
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
