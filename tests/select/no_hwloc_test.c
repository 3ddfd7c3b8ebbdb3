/* Runs with a libhwloc that cannot be loaded. */
#include "ports/platform.h"

#include <criterion/criterion.h>

Test(no_hwloc, discovery_finds_nothing_and_can_say_why)
{
    tt_locality found = tt_locality_discover(true);
    cr_expect(found.package == -1 && found.numa == -1 && found.nic_rate == 0);
    tt_error error;
    cr_assert_eq(tt_locality_load(&error), TUTTI_ERR_UNSUPPORTED);
    cr_expect(strstr(error.text, "broken/libhwloc.so"), "%s", error.text);
}
