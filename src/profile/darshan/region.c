#include "profile/darshan/region.h"

#include "base/memory.h"
#include "base/units.h"
#include "profile/darshan/decompressor.h"

#include <byteswap.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

// Decompression takes about half of the time, so for a large region a thread runs it a few blocks ahead of the reader.
constexpr int BLOCK_SIZE = 64 << 10;
constexpr int BLOCK_COUNT = 8;
constexpr int MIN_THREADED_SIZE = 256 << 10;

struct darshan_region {
    const struct darshan_log *log;
    const char *name;
    struct error *err;
    bool failed, at_last_block;
    uint64_t block_count;
    const char *position, *end; // the unread part of the current block

    struct darshan_decompressor decompressor;
    char (*blocks)[BLOCK_SIZE];
    size_t sizes[BLOCK_COUNT];

    bool threaded;
    pthread_t thread;
    sem_t empty, full;
    atomic_bool closing;
};

static void *run_decompression_thread(void *argument)
{
    struct darshan_region *region = argument;
    size_t size = BLOCK_SIZE;
    for (int i = 0; size == BLOCK_SIZE; i = (i + 1) % BLOCK_COUNT) {
        TEMP_FAILURE_RETRY(sem_wait(&region->empty));
        if (region->closing)
            break;
        size = region->sizes[i] = decompressor_fill_block(&region->decompressor, region->blocks[i], BLOCK_SIZE);
        sem_post(&region->full);
    }
    return nullptr;
}

struct darshan_region *region_open(const struct darshan_log *log, struct darshan_extent extent, const char *name,
                                   struct error *err)
{
    struct darshan_region *region = xcalloc(1, sizeof *region);
    bool large = extent.length >= MIN_THREADED_SIZE;
    *region = (struct darshan_region){log, name, err, .decompressor = {log, extent}};
    region->blocks = xreallocarray(nullptr, large ? BLOCK_COUNT : 1, BLOCK_SIZE);
    sem_init(&region->empty, 0, BLOCK_COUNT - 1); // the reader holds one block
    sem_init(&region->full, 0, 0);
    region->threaded = large && !pthread_create(&region->thread, nullptr, run_decompression_thread, region);
    return region;
}

bool region_close(struct darshan_region *region)
{
    bool valid = !region->failed;
    if (region->threaded) {
        region->closing = true;
        sem_post(&region->empty);
        pthread_join(region->thread, nullptr);
    }
    sem_destroy(&region->empty);
    sem_destroy(&region->full);
    decompressor_free(&region->decompressor);
    free(region->blocks);
    free(region);
    return valid;
}

bool region_raise_corruption_error(struct darshan_region *region, const char *format, ...)
{
    AUTO_FREE char *cause = FORMAT_ARGUMENTS(format);
    if (!region->failed)
        raise_usage_error(region->err, "the %s region is corrupt: %s", region->name, cause);
    region->failed = true;
    region->position = region->end;
    return false;
}

static bool fetch_next_block(struct darshan_region *region)
{
    int i = region->threaded ? region->block_count % BLOCK_COUNT : 0;
    if (region->threaded) {
        sem_post(&region->empty);
        TEMP_FAILURE_RETRY(sem_wait(&region->full));
    } else {
        region->sizes[i] = decompressor_fill_block(&region->decompressor, region->blocks[i], BLOCK_SIZE);
    }
    region->position = region->blocks[i];
    region->end = region->position + region->sizes[i];
    region->at_last_block = region->sizes[i] < BLOCK_SIZE;
    if (region->at_last_block && region->decompressor.error_message)
        return region_raise_corruption_error(region, "%s", region->decompressor.error_message);
    uint64_t limit = region->log->memory_limit;
    if (region->block_count++ * BLOCK_SIZE >= limit)
        return region_raise_corruption_error(
            region, "the decompressed size exceeds %s, the limit for a file of this size", format_bytes(limit).text);
    if (region->log->memory_used > limit)
        return region_raise_corruption_error(
            region, "it would take over %s of memory, the limit for a file of this size", format_bytes(limit).text);
    return region->sizes[i];
}

bool region_has_more_data(struct darshan_region *region)
{
    return region->position != region->end || (!region->failed && !region->at_last_block && fetch_next_block(region));
}

size_t region_read_up_to(struct darshan_region *region, void *data, size_t size)
{
    size_t bytes_read = 0;
    while (bytes_read < size && region_has_more_data(region)) {
        size_t chunk_size = MIN(size - bytes_read, (size_t)(region->end - region->position));
        memcpy((char *)data + bytes_read, region->position, chunk_size);
        region->position += chunk_size;
        bytes_read += chunk_size;
    }
    return bytes_read;
}

bool region_read_exact(struct darshan_region *region, void *data, size_t size)
{
    return region_read_up_to(region, data, size) == size ||
           region_raise_corruption_error(region, "the data ends inside a record");
}

bool region_read_words(struct darshan_region *region, void *words, size_t count)
{
    if (!region_read_exact(region, words, count * sizeof(uint64_t)))
        return false;
    if (region->log->byte_swapped)
        region_swap_word_bytes(words, count);
    return true;
}

bool region_read_string(struct darshan_region *region, char *text, size_t size)
{
    while (size && region_has_more_data(region)) {
        size_t chunk_size = MIN(size, (size_t)(region->end - region->position));
        const char *end = memccpy(text, region->position, '\0', chunk_size);
        region->position += end ? (size_t)(end - text) : chunk_size;
        if (end)
            return true;
        text += chunk_size;
        size -= chunk_size;
    }
    return region_raise_corruption_error(region, "a name is not NUL-terminated");
}

void region_swap_word_bytes(void *words, size_t count)
{
    for (char *position = words; count--; position += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, position, sizeof word);
        word = bswap_64(word);
        memcpy(position, &word, sizeof word);
    }
}
