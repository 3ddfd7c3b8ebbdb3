#include "ports/platform.h"

#include "loader/loader.h"
#include "ports/platform.h"

#ifdef TT_HAVE_HWLOC

#include <hwloc.h>

#define SONAME "libhwloc.so.15" /* of all releases 2.x */

/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(bitmap_alloc) X(bitmap_free) X(bitmap_isincluded) X(get_cpubind) X(get_obj_by_depth)         \
    X(get_type_depth) X(topology_destroy) X(topology_init) X(topology_load)                        \
    X(topology_set_all_types_filter) X(topology_set_components) X(topology_set_io_types_filter)    \
    X(topology_set_type_filter)
/* clang-format on */
#define POINTER(name) __typeof__(hwloc_##name) *(name);
#define SYMBOL(name) {"hwloc_" #name, &hwloc.name},

static struct {
    FUNCTIONS(POINTER)
} hwloc;

static tt_error failure;

static void load(void)
{
    static const tt_symbol symbols[] = {FUNCTIONS(SYMBOL){NULL, NULL}};
    const char *complaint = tt_load_library(SONAME, symbols);
    if (complaint)
        tt_error_set(&failure, TUTTI_ERR_UNSUPPORTED, "hwloc did not load: %s", complaint);
}

tutti_status tt_locality_load(tt_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return tt_load_once(&once, load, &failure, error);
}

static bool survey(hwloc_topology_t host, bool with_nics)
{
    /* These would open drivers and displays, or move the thread from core to core. */
    static const char *const unwanted[] = {"cuda",   "gl",  "levelzero", "nvml",
                                           "opencl", "pci", "rsmi",      "x86"};
    for (size_t i = 0; i < TT_LENGTH(unwanted); i++)
        hwloc.topology_set_components(host, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, unwanted[i]);
    hwloc.topology_set_all_types_filter(host, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc.topology_set_type_filter(host, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    /* Without groups, a NUMA node would seem to span its whole package. */
    hwloc.topology_set_type_filter(host, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    if (with_nics)
        hwloc.topology_set_io_types_filter(host, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    return hwloc.topology_load(host) == 0;
}

/* hwloc.h has this as an inline function, which would call the library directly. */
static hwloc_obj_t first_of(hwloc_topology_t host, hwloc_obj_type_t type)
{
    return hwloc.get_obj_by_depth(host, hwloc.get_type_depth(host, type), 0);
}

static int enclosing(hwloc_topology_t host, hwloc_obj_type_t type, hwloc_const_cpuset_t cpus)
{
    for (hwloc_obj_t part = first_of(host, type); part; part = part->next_cousin)
        if (hwloc.bitmap_isincluded(cpus, part->cpuset))
            return (int)part->logical_index;
    return -1;
}

/* hwloc knows the rate of a NIC's slot, which is a little above that of its port. */
static double fastest_nic(hwloc_topology_t host)
{
    double rate = 0;
    for (hwloc_obj_t device = first_of(host, HWLOC_OBJ_OS_DEVICE); device;
         device = device->next_cousin)
        if (device->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK &&
            device->parent->type == HWLOC_OBJ_PCI_DEVICE)
            rate = TT_MAX(rate, device->parent->attr->pcidev.linkspeed * 1e9);
    return rate;
}

tt_locality tt_locality_discover(bool with_nics)
{
    tt_locality found = TT_UNKNOWN_LOCALITY;
    hwloc_topology_t host;
    if (tt_locality_load(&(tt_error){0}) != TUTTI_OK || hwloc.topology_init(&host) != 0)
        return found;
    hwloc_cpuset_t cpus = hwloc.bitmap_alloc();
    if (cpus && survey(host, with_nics)) {
        if (hwloc.get_cpubind(host, cpus, HWLOC_CPUBIND_THREAD) == 0) {
            found.package = enclosing(host, HWLOC_OBJ_PACKAGE, cpus);
            found.numa = enclosing(host, HWLOC_OBJ_NUMANODE, cpus);
        }
        found.nic_rate = fastest_nic(host);
    }
    hwloc.bitmap_free(cpus);
    hwloc.topology_destroy(host);
    return found;
}

#else

tutti_status tt_locality_load(tt_error *error)
{
    return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "this build has no hwloc (libhwloc-dev)");
}

tt_locality tt_locality_discover(bool with_nics)
{
    (void)with_nics;
    return TT_UNKNOWN_LOCALITY;
}

#endif
