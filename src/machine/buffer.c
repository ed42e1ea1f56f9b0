#include "machine/buffer.h"

#include "base/memory.h"
#include "base/units.h"
#include "machine/affinity.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr int HUGE_PAGE_SIZE = 2 * MIB;

size_t get_page_size()
{
    return (size_t)getpagesize();
}

static char *map_aligned_memory(size_t size, size_t alignment)
{
    char *map = mmap(nullptr, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED)
        return nullptr;
    size_t padding = -(uintptr_t)map % alignment;
    munmap(map, padding);
    munmap(map + padding + size, alignment - padding);
    return map + padding;
}

static bool bind_to_numa_node(const struct buffer *buffer, int numa_node)
{
    struct cpu_mask online = numa_get_online_nodes(), node_mask = {};
    if (numa_node < 0 || cpu_mask_count_bits(&online) == 1) // containers often forbid mbind
        return true;
    cpu_mask_set_bit(&node_mask, numa_node);
    return syscall(SYS_mbind, buffer->data, buffer->size, MPOL_BIND, &node_mask, MAX_NUMA_NODES + 1, 0) == 0;
}

bool buffer_allocate(struct buffer *buffer, size_t size, int numa_node, struct error *err)
{
    // Physically contiguous memory lets a device transfer a large request without splitting it.
    size_t alignment = size >= HUGE_PAGE_SIZE / 2 ? HUGE_PAGE_SIZE : get_page_size();
    buffer->size = roundup(size, alignment);
    buffer->data = map_aligned_memory(buffer->size, alignment);
    if (!buffer->data)
        return raise_error(err, "cannot allocate a buffer of %s: %m", format_bytes((double)size).text);
    if (!bind_to_numa_node(buffer, numa_node)) {
        raise_error(err, "cannot bind memory to NUMA node %d: %m", numa_node);
        buffer_free(buffer);
        return false;
    }
    if (alignment == HUGE_PAGE_SIZE)
        madvise(buffer->data, buffer->size, MADV_HUGEPAGE);
    for (size_t offset = 0, page_size = get_page_size(); offset < size; offset += page_size)
        buffer->data[offset] = 1;
    return true;
}

void buffer_free(struct buffer *buffer)
{
    if (buffer->data)
        munmap(buffer->data, buffer->size);
    *buffer = (struct buffer){};
}
