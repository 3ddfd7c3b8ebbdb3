/* An input is a file of any format. */
#include "check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tt_check_request((tt_variant){tt_file_with(data, size), .nnodes = size % 4 ? 0 : 2});
    return 0;
}
