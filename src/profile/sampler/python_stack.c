#include "profile/sampler/python_stack.h"

#include "base/memory.h"
#include "base/random.h"
#include "profile/sampler/procfs.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

constexpr int MAX_PYTHON_DEPTH = 200;
constexpr int MAX_THREAD_STATES = 4096;
constexpr int MAX_LINE_TABLE_BYTES = 4 << 20;
constexpr int FRAME_WINDOW_BYTES = 4096;
constexpr int FRAME_HEADER_BYTES = 128;
constexpr int FIRST_NON_PYTHON_OWNER = 3; // the interpreter's entry frames, from 3.12

// The members that identify a code object, whose address may be reused once a module has been imported.
struct code_identity {
    uint64_t file, name, line_table;
};

struct python_location {
    uint64_t code, instruction;
    struct code_identity identity;
    uint32_t frame; // in the sample set
};

static uint64_t read_pointer(pid_t pid, uint64_t address)
{
    uint64_t pointer;
    return procfs_read_memory(pid, address, &pointer, sizeof pointer) == sizeof pointer ? pointer : 0;
}

static uint64_t load_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

// Python identifies a thread by its pthread_t, which points to glibc's descriptor. The offset of the kernel's id in
// that depends on the architecture and version, and is found in this thread's own.
static size_t get_tid_offset()
{
    static size_t offset;
    for (pid_t own_tid = (pid_t)syscall(SYS_gettid); *(const pid_t *)(pthread_self() + offset) != own_tid;)
        offset += sizeof(pid_t);
    return offset;
}

uint64_t python_find_thread_state(const struct python_reader *reader, pid_t tid)
{
    const struct python_offsets *offsets = &reader->layout.offsets;
    pid_t pid = reader->pid;
    size_t tid_offset = get_tid_offset();
    uint64_t interpreter = read_pointer(pid, reader->layout.runtime + offsets->runtime_interpreters);
    uint64_t state = interpreter ? read_pointer(pid, interpreter + offsets->interpreter_threads) : 0;
    for (int i = 0; state && i < MAX_THREAD_STATES; i++) {
        uint64_t next = read_pointer(pid, state + offsets->thread_next);
        if (tid == pid ? !next // the list ends with the main thread
                       : (pid_t)read_pointer(pid, read_pointer(pid, state + offsets->thread_id) + tid_offset) == tid)
            return state;
        state = next;
    }
    return 0;
}

static char *encode_utf8(char *out, uint32_t code_point)
{
    if (code_point >= 0xdc80 && code_point <= 0xdcff) { // a byte of a file name that is not valid UTF-8
        *out++ = (char)code_point;
        return out;
    }
    int continuation_count = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    *out++ = (char)(code_point >> 6 * continuation_count | (continuation_count ? 0xff80 >> continuation_count : 0));
    while (continuation_count--)
        *out++ = (char)(0x80 | (code_point >> 6 * continuation_count & 63));
    return out;
}

// Returns the index in `set` of a compact str object, or 0.
static uint32_t read_string(const struct python_reader *reader, uint64_t address, struct sample_set *set)
{
    constexpr int MAX_LENGTH = 1024;
    constexpr int COMPACT = 8;
    constexpr int ASCII = 16;
    constexpr int NON_ASCII_HEADER_BYTES = 16;
    const struct python_layout *layout = &reader->layout;
    uint64_t length = read_pointer(reader->pid, address + layout->offsets.string_length);
    int interned_bits = layout->is_free_threaded && layout->minor_version >= 14 ? 8 : 2;
    uint64_t state = read_pointer(reader->pid, address + layout->offsets.string_state) >> interned_bits;
    size_t width = state & 7;
    uint64_t data = address + layout->offsets.string_ascii_data;
    if (!(state & ASCII))
        data += NON_ASCII_HEADER_BYTES + (layout->minor_version < 12 ? sizeof(uint64_t) : 0);
    char characters[4 * MAX_LENGTH], text[4 * MAX_LENGTH + 1], *end = text;
    if (!(state & COMPACT) || length > MAX_LENGTH || width > 4 ||
        procfs_read_memory(reader->pid, data, characters, length * width) != length * width)
        return 0;
    for (size_t i = 0; i < length; i++) {
        uint32_t code_point = 0;
        memcpy(&code_point, characters + i * width, width);
        end = encode_utf8(end, code_point);
    }
    *end = '\0';
    return sample_set_add_string(set, text);
}

static int read_line_number(const struct python_reader *reader, const struct python_location *location)
{
    const struct python_layout *layout = &reader->layout;
    int first_line = (int)read_pointer(reader->pid, location->code + layout->offsets.code_first_line);
    int64_t offset = layout->minor_version >= 11
                         ? (int64_t)(location->instruction - location->code - layout->offsets.code_instructions)
                         : (int64_t)(int32_t)location->instruction * (layout->minor_version == 10 ? 2 : 1);
    uint64_t table = location->identity.line_table,
             size = read_pointer(reader->pid, table + layout->offsets.bytes_size);
    // A free-threaded interpreter runs a separate copy of the instructions in each thread but the first.
    if (size > MAX_LINE_TABLE_BYTES || offset > MAX_LINE_TABLE_BYTES)
        size = 0;
    AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
    size = procfs_read_memory(reader->pid, table + layout->offsets.bytes_data, bytes, size);
    return python_decode_line(layout->minor_version, bytes, size, first_line, offset);
}

// Sets `location->frame`. Returns false if the code object cannot be read.
static bool resolve_location(struct python_reader *reader, struct python_location *location, struct sample_set *set)
{
    uint32_t index, hash = random_mix_bits(location->code * 31 + location->instruction + location->identity.line_table);
    for (size_t probe_count = 0; hash_index_find_next(&reader->location_index, hash, &probe_count, &index);) {
        if (!memcmp(&reader->locations[index], location, offsetof(struct python_location, frame))) {
            location->frame = reader->locations[index].frame;
            return true;
        }
    }
    struct sampled_frame frame = {read_string(reader, location->identity.name, set),
                                  read_string(reader, location->identity.file, set)};
    if (!frame.function || !frame.file)
        return false;
    frame.line = read_line_number(reader, location);
    location->frame = sample_set_add_frame(set, frame);
    hash_index_add_element(&reader->location_index, hash, reader->location_count);
    *APPEND(reader->locations, reader->location_count) = *location;
    return true;
}

// From 3.11 a caller's frame lies just below its callee's, so one read of a page serves many frames.
static size_t read_frame_chain(const struct python_reader *reader, uint64_t frame, struct python_location *locations)
{
    const struct python_offsets *offsets = &reader->layout.offsets;
    char window[FRAME_WINDOW_BYTES + MAX_PYTHON_OFFSET + FRAME_HEADER_BYTES] = {};
    uint64_t window_start = 0, window_end = 0;
    size_t depth = 0;
    for (int i = 0; frame && i < 2 * MAX_PYTHON_DEPTH && depth < MAX_PYTHON_DEPTH; i++) {
        if (frame < window_start || frame >= window_end) {
            window_start = frame & -(uint64_t)FRAME_WINDOW_BYTES;
            window_end = frame + 1;
            if (procfs_read_memory(reader->pid, window_start, window, frame - window_start + FRAME_HEADER_BYTES) <=
                frame - window_start)
                break;
        }
        const char *header = window + (frame - window_start);
        if (reader->layout.minor_version < 12 || header[offsets->frame_owner] < FIRST_NON_PYTHON_OWNER)
            locations[depth++] =
                (struct python_location){load_word(header + offsets->frame_code) & ~UINT64_C(3), // tagged from 3.14
                                         load_word(header + offsets->frame_instruction) &
                                             (reader->layout.minor_version < 11 ? UINT32_MAX : UINT64_MAX)};
        frame = load_word(header + offsets->frame_previous);
    }
    return depth;
}

// Returns how many of the `depth` locations got their identity. The three members are adjacent in every version.
static size_t read_code_identities(const struct python_reader *reader, struct python_location *locations, size_t depth)
{
    const struct python_offsets *offsets = &reader->layout.offsets;
    char members[MAX_PYTHON_DEPTH][4 * sizeof(uint64_t)];
    size_t name_offset = offsets->code_name - offsets->code_file,
           table_offset = offsets->code_line_table - offsets->code_file;
    if (MAX(name_offset, table_offset) > sizeof *members - sizeof(uint64_t))
        return 0;
    struct iovec ranges[MAX_PYTHON_DEPTH];
    for (size_t i = 0; i < depth; i++)
        ranges[i] = (struct iovec){(void *)(locations[i].code + offsets->code_file), sizeof *members};
    ssize_t size = process_vm_readv(reader->pid, &(struct iovec){members, sizeof members}, 1, ranges, depth, 0);
    size_t count = MAX(size, 0) / sizeof *members;
    for (size_t i = 0; i < count; i++)
        locations[i].identity = (struct code_identity){load_word(members[i]), load_word(members[i] + name_offset),
                                                       load_word(members[i] + table_offset)};
    return count;
}

// Returns EMPTY_STACK if the frames changed while they were read.
static uint32_t attempt_stack_read(struct python_reader *reader, uint64_t thread_state, struct sample_set *set)
{
    const struct python_layout *layout = &reader->layout;
    uint64_t frame = read_pointer(reader->pid, thread_state + layout->offsets.thread_frame);
    if (frame && (layout->minor_version == 11 || layout->minor_version == 12))
        frame = read_pointer(reader->pid, frame + layout->cframe_frame);
    struct python_location locations[MAX_PYTHON_DEPTH];
    uint32_t frames[MAX_PYTHON_DEPTH];
    size_t depth = read_frame_chain(reader, frame, locations);
    if (!depth || read_code_identities(reader, locations, depth) < depth)
        return EMPTY_STACK;
    for (size_t i = 0; i < depth; i++) {
        if (!resolve_location(reader, &locations[i], set))
            return EMPTY_STACK;
        frames[i] = locations[i].frame;
    }
    return sample_set_add_stack(set, frames, depth);
}

uint32_t python_read_stack(struct python_reader *reader, uint64_t thread_state, struct sample_set *set)
{
    return attempt_stack_read(reader, thread_state, set) ?: attempt_stack_read(reader, thread_state, set);
}

void python_clear_reader(struct python_reader *reader)
{
    hash_index_clear(&reader->location_index);
    free(reader->locations);
    *reader = (struct python_reader){reader->pid};
}
