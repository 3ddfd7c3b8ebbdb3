/* Swaps the memory behind a user's buffer, once the kernel has confirmed what kind it is. */
#include "host/memory.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

typedef struct mapping {
    uintptr_t begin, end;
    bool plain, shared; /* the first: it is readable, writable and no code */
    size_t offset, inode;
} mapping;

/* PROCMAP_QUERY of Linux 6.11, which most C libraries have yet to name. */
typedef struct query {
    uint64_t size, flags, address;
    uint64_t begin, end, access, page_bytes, offset, inode;
    uint32_t major, minor, name_bytes, build_id_bytes;
    uint64_t name, build_id;
} query;

enum { READABLE = 1, WRITABLE = 2, EXECUTABLE = 4, SHARED = 8 };

/* The mapping that holds an address, or the next. The main stack is not plain: it grows. */
static bool find_mapping(FILE *maps, uintptr_t address, mapping *m)
{
    char name[PATH_MAX + 128] = "", *rest = name;
    query q = {sizeof q, 0, address, .name_bytes = sizeof name, .name = (uintptr_t)name};
    if (ioctl(fileno(maps), _IOWR('f', 17, query), &q) == 0) {
        bool plain = (q.access & (READABLE | WRITABLE | EXECUTABLE)) == (READABLE | WRITABLE);
        *m = (mapping){q.begin, q.end, plain, q.access & SHARED, q.offset, q.inode};
    } else if (errno == ENOTTY) {
        /* An older kernel only lists them, which takes as long as there are mappings. */
        do {
            if (!fgets(name, sizeof name, maps))
                return false;
            m->begin = strtoull(name, &rest, 16);
            m->end = strtoull(rest + 1, &rest, 16);
        } while (m->end <= address);
        m->plain = strncmp(rest + 1, "rw-", 3) == 0;
        m->shared = rest[4] == 's';
        m->offset = strtoull(rest + 6, &rest, 16);
        m->inode = strtoull(rest + 1 + strcspn(rest + 1, " "), &rest, 10);
    } else {
        return false;
    }
    m->plain &= strncmp(rest + strspn(rest, " "), "[stack", 6) != 0;
    return true;
}

/* Whether the whole range maps that file from `offset` on, or for inode 0 ordinary private memory.
 */
static bool is_backed_by(const void *address, size_t bytes, size_t inode, size_t offset)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    uintptr_t begin = (uintptr_t)address, at = begin;
    for (mapping m; at < begin + bytes && find_mapping(maps, at, &m); at = m.end)
        if (m.begin > at || m.inode != inode || !m.plain || m.shared != (inode != 0) ||
            (inode && m.offset + (begin - m.begin) != offset))
            break;
    fclose(maps);
    return at >= begin + bytes;
}

/* mremap swaps in one step, and leaves the old pages if it fails. */
static bool replace(void *address, size_t bytes, void *replacement)
{
    if (replacement == MAP_FAILED)
        return false;
    memcpy(replacement, address, bytes);
    if (mremap(replacement, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, address) == address)
        return true;
    munmap(replacement, bytes);
    return false;
}

bool tt_host_move_in(tt_device *device, const tt_region *region, size_t offset, void *address,
                     size_t bytes)
{
    (void)device;
    if (!is_backed_by(address, bytes, 0, 0) ||
        !replace(address, bytes,
                 mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, region->descriptor,
                      (off_t)offset)))
        return false;
    /* A forked child would otherwise write into its parent's data. */
    madvise(address, bytes, MADV_DONTFORK);
    return true;
}

bool tt_host_move_out(tt_device *device, const tt_region *region, size_t offset, void *address,
                      size_t bytes)
{
    (void)device;
    struct stat file;
    return fstat(region->descriptor, &file) == 0 &&
           is_backed_by(address, bytes, file.st_ino, offset) &&
           replace(address, bytes,
                   mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
