#include "toolkit/import/hostlist.h"

#include <string.h>

enum { MAX_DIGITS = 9 };

typedef struct expansion {
    tt_import *import;
    size_t line;
    const char *list, *end; /* of the item in hand */
    tt_name_visitor *visit;
    void *context;
    char name[TT_MAX_HOST_NAME + MAX_DIGITS + 1];
} expansion;

static tutti_status fail(const expansion *e, const char *reason)
{
    return tt_refuse(e->import, e->line, "\"%.*s\" %s", (int)TT_MIN(e->end - e->list, 60), e->list,
                     reason);
}

static int read_digits(const char **text, unsigned long *number)
{
    size_t digits = strspn(*text, "0123456789");
    *number = strtoul(*text, NULL, 10);
    *text += digits;
    return digits <= MAX_DIGITS ? (int)digits : 0;
}

/* The first `used` letters of the name are settled, and `text` gives the rest. */
static tutti_status expand(expansion *e, size_t used, const char *text)
{
    size_t plain = strcspn(text, "[,");
    if (used + plain >= TT_MAX_HOST_NAME)
        return fail(e, "is too long for a name");
    memcpy(e->name + used, text, plain);
    used += plain;
    text += plain;
    e->name[used] = '\0';
    if (*text != '[')
        return memchr(e->name, ']', used) ? fail(e, "has a ] without a [")
                                          : e->visit(e->context, e->name);
    const char *close = strchr(text, ']');
    while (text != close) {
        unsigned long first, last;
        text++;
        int width = read_digits(&text, &first);
        last = first;
        bool sound = close && width && (*text != '-' || (text++, read_digits(&text, &last)));
        if (!sound || first > last || (*text != ',' && *text != ']'))
            return fail(e, "is not a list such as node[01-16,20]");
        for (unsigned long number = first; number <= last; number++) {
            int digits = snprintf(e->name + used, MAX_DIGITS + 1, "%0*lu", width, number);
            TT_TRY(expand(e, used + (size_t)digits, close + 1));
        }
    }
    return TUTTI_OK;
}

tutti_status tt_hostlist_expand(tt_import *import, size_t line, const char *list,
                                tt_name_visitor *visit, void *context)
{
    expansion e = {import, line, list, list, visit, context, ""};
    while (*(e.list = e.end + strspn(e.end, ","))) {
        bool inside = false;
        for (e.end = e.list; *e.end && (inside || *e.end != ','); e.end++)
            inside = *e.end == '[' || (inside && *e.end != ']');
        TT_TRY(expand(&e, 0, e.list));
    }
    return TUTTI_OK;
}
