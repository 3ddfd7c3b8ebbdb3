#include "host/memory.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* Linux 5.14 and 6.1 have these, before most C libraries name them. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define HUGE_PAGE (2 * TT_MIB)

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* The size is sealed, so no peer can shrink the file and turn our accesses into SIGBUS. */
static tutti_status create_file(size_t bytes, int *descriptor, tt_error *error)
{
    /* Past this limit ftruncate raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return tt_fail(error, TUTTI_ERR_SYSTEM,
                       "%zu bytes of shared memory exceed the file size limit (ulimit -f)", bytes);

    *descriptor = memfd_create("tutti", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*descriptor < 0)
        return tt_fail_errno(error, "cannot create shared memory");
    if (ftruncate(*descriptor, (off_t)bytes) == 0 &&
        fcntl(*descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return TUTTI_OK;
    tt_error_set_errno(error, "cannot size shared memory to %zu bytes", bytes);
    close(*descriptor);
    return TUTTI_ERR_SYSTEM;
}

/* Reserves more address space than needed, maps the file at a boundary in it and trims the rest. */
static tutti_status map_file(int descriptor, size_t bytes, int access, char **base, tt_error *error)
{
    size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : page_bytes();
    size_t reserved = bytes + alignment;
    char *start = mmap(NULL, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return tt_fail_errno(error, "cannot reserve %zu bytes of address space", bytes);

    size_t before = -(uintptr_t)start & (alignment - 1);
    *base = mmap(start + before, bytes, access, MAP_SHARED | MAP_FIXED, descriptor, 0);
    if (*base == MAP_FAILED) {
        tt_error_set_errno(error, "cannot map %zu bytes of shared memory", bytes);
        munmap(start, reserved);
        return TUTTI_ERR_SYSTEM;
    }
    if (before)
        munmap(start, before);
    munmap(*base + bytes, alignment - before);
    return TUTTI_OK;
}

tutti_status tt_host_map(tt_device *device, size_t bytes, tt_region *region, tt_error *error)
{
    (void)device;
    if (bytes > PTRDIFF_MAX - 2 * HUGE_PAGE)
        return tt_fail(error, TUTTI_ERR_SYSTEM, "%zu bytes exceed the address space", bytes);

    tt_region made = {.bytes = tt_align_up(TT_MAX(bytes, 1), page_bytes())};
    TT_TRY(create_file(made.bytes, &made.descriptor, error));
    tutti_status status =
        map_file(made.descriptor, made.bytes, PROT_READ | PROT_WRITE, &made.base, error);
    if (status == TUTTI_OK)
        *region = made;
    else
        close(made.descriptor);
    return status;
}

tutti_status tt_host_adopt(tt_device *device, int descriptor, bool writable, tt_region *region,
                           tt_error *error)
{
    (void)device;
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return tt_fail_errno(error, "cannot size a peer's shared memory");
    char *base;
    TT_TRY(map_file(descriptor, (size_t)file.st_size, PROT_READ | (writable ? PROT_WRITE : 0),
                    &base, error));
    *region = (tt_region){base, (size_t)file.st_size, .descriptor = -1};
    return TUTTI_OK;
}

void tt_host_unmap(tt_device *device, tt_region *region)
{
    (void)device;
    if (!region->base)
        return;
    munmap(region->base, region->bytes);
    if (region->descriptor >= 0)
        close(region->descriptor);
    *region = (tt_region){.descriptor = -1};
}

/* MADV_COLLAPSE works where huge pages are otherwise off for shared memory. It needs one small page
 * to start from and fills the holes itself, so it runs before fallocate and has little to copy. */
static void try_huge_pages(const tt_region *region, size_t offset, size_t bytes)
{
    for (size_t at = tt_align_up(offset, HUGE_PAGE); at + HUGE_PAGE <= offset + bytes;
         at += HUGE_PAGE) {
        if (madvise(region->base + at, page_bytes(), MADV_POPULATE_WRITE) != 0)
            return;
        /* Only EAGAIN is about this page. Any other refusal would hold for the rest too. */
        if (madvise(region->base + at, HUGE_PAGE, MADV_COLLAPSE) != 0 && errno != EAGAIN)
            return;
    }
}

/* In pieces, because a signal undoes a whole fallocate, and a profiler's timer would undo all. */
static bool allocate(int descriptor, size_t offset, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        size_t piece = TT_MIN(bytes - done, 256 * TT_KIB);
        if (fallocate(descriptor, 0, (off_t)(offset + done), (off_t)piece) == 0)
            done += piece;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

tutti_status tt_host_commit(tt_device *device, const tt_region *region, size_t offset, size_t bytes,
                            tt_error *error)
{
    (void)device;
    /* The kernel would try, and end by killing a process. */
    struct sysinfo machine;
    if (sysinfo(&machine) == 0 && bytes / machine.mem_unit > machine.totalram)
        return tt_fail(error, TUTTI_ERR_SYSTEM,
                       "out of memory: %zu bytes are more than this machine's %llu", bytes,
                       (unsigned long long)machine.totalram * machine.mem_unit);

    try_huge_pages(region, offset, bytes);
    if (!allocate(region->descriptor, offset, bytes))
        return tt_fail_errno(error, "cannot commit %zu bytes of shared memory", bytes);
    return TUTTI_OK;
}

void tt_host_discard(tt_device *device, const tt_region *region, size_t offset, size_t bytes)
{
    (void)device;
    /* If this fails, the memory stays until the region goes. */
    (void)fallocate(region->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                    (off_t)bytes);
}
