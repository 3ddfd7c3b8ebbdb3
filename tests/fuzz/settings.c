/* An input is settings, one a line. */
#include "check.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size), *rest = text;
    const char *settings[16];
    tt_variant request = {"dgx-a100", 4, .settings = settings};
    while (rest && *rest && request.nsettings < TT_LENGTH(settings))
        settings[request.nsettings++] = strsep(&rest, "\n");
    tt_check_request(request);
    free(text);
    return 0;
}
