#include "profile/sampler/sample_set.h"

#include "base/memory.h"
#include "base/random.h"
#include "profile/model.h"

#include <string.h>

constexpr int64_t MAX_TIME_NS = INT64_C(1) << 56;

#define FOR_EACH_ARRAY(X)       \
    X(frames, frame_count)      \
    X(nodes, node_count)        \
    X(processes, process_count) \
    X(threads, thread_count)    \
    X(samples, sample_count)    \
    X(transfers, transfer_count)

void sample_set_init(struct sample_set *set)
{
    *set = (struct sample_set){};
    string_map_add_key(&set->strings, "");
    (void)APPEND(set->nodes, set->node_count); // EMPTY_STACK
}

void sample_set_clear(struct sample_set *set)
{
#define FREE_ARRAY(array, count) free(set->array);
    FOR_EACH_ARRAY(FREE_ARRAY)
    string_map_clear(&set->strings);
    hash_index_clear(&set->frame_index);
    hash_index_clear(&set->node_index);
}

uint32_t sample_set_add_string(struct sample_set *set, const char *text)
{
    return text ? string_map_add_key(&set->strings, text) : 0;
}

uint32_t sample_set_add_frame(struct sample_set *set, struct sampled_frame frame)
{
    uint32_t index, hash = random_mix_bits(random_mix_bits((uint64_t)frame.function << 32 | frame.line) + frame.offset +
                                           ((uint64_t)(frame.file + frame.module) << 40));
    for (size_t probe_count = 0; hash_index_find_next(&set->frame_index, hash, &probe_count, &index);)
        if (!memcmp(&set->frames[index], &frame, sizeof frame))
            return index;
    hash_index_add_element(&set->frame_index, hash, set->frame_count);
    *APPEND(set->frames, set->frame_count) = frame;
    return set->frame_count - 1;
}

static uint32_t add_stack_node(struct sample_set *set, struct stack_node node)
{
    uint32_t index, hash = random_mix_bits((uint64_t)node.frame << 32 | node.caller);
    for (size_t probe_count = 0; hash_index_find_next(&set->node_index, hash, &probe_count, &index);)
        if (set->nodes[index].frame == node.frame && set->nodes[index].caller == node.caller)
            return index;
    hash_index_add_element(&set->node_index, hash, set->node_count);
    *APPEND(set->nodes, set->node_count) = node;
    return set->node_count - 1;
}

uint32_t sample_set_add_stack(struct sample_set *set, const uint32_t *frames_from_innermost, size_t count)
{
    uint32_t stack = EMPTY_STACK;
    while (count--)
        stack = add_stack_node(set, (struct stack_node){frames_from_innermost[count], stack});
    return stack;
}

static void write_array(const void *elements, uint64_t count, size_t size, FILE *out)
{
    fwrite(&count, sizeof count, 1, out);
    if (count)
        fwrite(elements, size, count, out);
}

void sample_set_write_bytes(const struct sample_set *set, FILE *out)
{
#define WRITE_ARRAY(array, count) write_array(set->array, set->count, sizeof *set->array, out);
    FOR_EACH_ARRAY(WRITE_ARRAY)
    for (size_t i = 0; i < set->strings.count; i++)
        fwrite(set->strings.keys[i], 1, strlen(set->strings.keys[i]) + 1, out);
}

// Returns a copy of the array at `*cursor`, and advances it. A truncated array sets `*cursor` to null.
static void *parse_array(const char **cursor, const char *end, size_t *count, size_t size)
{
    if (!*cursor || (size_t)(end - *cursor) < sizeof *count)
        return (void *)(*cursor = nullptr);
    memcpy(count, *cursor, sizeof *count);
    *cursor += sizeof *count;
    if (*count > (size_t)(end - *cursor) / size)
        return (void *)(*cursor = nullptr);
    void *elements = memcpy(xcalloc(*count + 1, size), *cursor, *count * size);
    *cursor += *count * size;
    return elements;
}

static bool is_valid_quantity(int64_t value)
{
    return value >= 0 && value < MAX_TIME_NS;
}

static bool is_valid_sample(const struct sample_set *set, const struct thread_sample *sample)
{
    return is_valid_quantity(sample->start_ns) && is_valid_quantity(sample->ns) && sample->thread < set->thread_count &&
           MAX(sample->native_stack, sample->python_stack) < set->node_count && sample->path < set->strings.count &&
           sample->state < THREAD_STATE_COUNT && sample->call < CALL_TYPE_COUNT;
}

static bool has_valid_indices(const struct sample_set *set)
{
    size_t string_count = set->strings.count;
    bool ok = string_count && set->node_count;
    for (const struct sampled_frame *frame = set->frames; frame < set->frames + set->frame_count; frame++)
        ok &= MAX(frame->function, MAX(frame->file, frame->module)) < string_count && frame->line <= INT32_MAX;
    for (size_t i = 1; i < set->node_count; i++)
        ok &= set->nodes[i].frame < set->frame_count && set->nodes[i].caller < i;
    for (size_t i = 0; i < set->process_count; i++)
        ok &= set->processes[i].command < string_count && set->processes[i].parent + 1 <= i;
    for (size_t i = 0; i < set->thread_count; i++)
        ok &= set->threads[i].process < set->process_count && set->threads[i].name < string_count;
    for (size_t i = 0; i < set->sample_count; i++)
        ok &= is_valid_sample(set, &set->samples[i]);
    for (const struct sampled_transfer *item = set->transfers; item < set->transfers + set->transfer_count; item++)
        ok &= item->process < set->process_count && item->path && item->path < string_count &&
              is_valid_quantity(item->bytes[0]) && is_valid_quantity(item->bytes[1]);
    return ok;
}

bool sample_set_parse_bytes(struct sample_set *set, const char *data, size_t size)
{
    const char *cursor = data, *end = data + size;
#define PARSE_ARRAY(array, count) set->array = parse_array(&cursor, end, &set->count, sizeof *set->array);
    FOR_EACH_ARRAY(PARSE_ARRAY)
    if (!cursor || end[-1])
        return false;
    for (; cursor < end; cursor = strchr(cursor, '\0') + 1)
        string_map_add_key(&set->strings, cursor);
    return has_valid_indices(set);
}
