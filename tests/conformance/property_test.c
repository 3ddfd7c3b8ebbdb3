#include "conformance/awkward.h"
#include "support/property.h"

#include <criterion/criterion.h>

static void hold_on(const char *device)
{
    TT_EACH_TRANSPORT (transport) {
        const char *failure = tt_property_run(
            (tt_property){.transport = transport, .device = device, .jobs = 5, .rounds = 30});
        cr_assert(!failure, "%s", failure);
    }
}

Test(awkward, wraps_every_transport)
{
    size_t t = 0;
    while (tt_plain_transports[t] && tt_transports[t])
        t++;
    cr_assert(!tt_plain_transports[t], "awkward.c needs one more entry");
}

Test(awkward, the_property_holds)
{
    hold_on(NULL);
}

Test(awkward, the_property_holds_on_a_late_device)
{
    hold_on("late");
}

Test(awkward, the_property_holds_on_opencl)
{
    if (!tt_device_is_here("opencl"))
        cr_skip_test(
            "no OpenCL device that compiles for this CPU (Debian package pocl-opencl-icd)");
    const char *failure = tt_property_run((tt_property){.transport = "mixed",
                                                        .device = "opencl",
                                                        .most_ranks = 4,
                                                        .most_bytes = 1 << 20,
                                                        .rounds = 10});
    cr_assert(!failure, "%s", failure);
}
