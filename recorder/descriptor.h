// The file descriptor table. Every function that closes a descriptor is wrapped, so those that create one need not be:
// an fd that is not in the table is queried from the kernel on first use.
#pragma once

#include "file.h"

constexpr int UNKNOWN = -1;

struct descriptor_state {
    alignas(64) uint32_t generation; // the other fields are valid only if this equals process.generation
    enum recorder_file_kind kind;
    bool appends;
    bool is_shared;         // another descriptor, possibly in another process, may share its position
    bool has_seeked;        // since the last read or write
    bool is_newly_opened;   // no read or write since the open
    bool may_extend_layout; // writable, with a composite Lustre layout
    bool is_mapped_stream;
    bool is_write_predictable; // `size` and `appends` need no query before the next write
    int fd;                    // set by offset_prepare_query()
    struct recorder_file *file;
    int64_t position, size;    // either may be UNKNOWN
    int64_t unverified_budget; // transfers that may use `position` before one asks the kernel; see offset.h
    int64_t async_append_end;
    uint32_t verified_count; // transfers since `position` was last found to be wrong
    uint32_t position_lock;
};

static_assert(sizeof(struct descriptor_state) == 64, "a descriptor has one cache line");

constexpr int DESCRIPTORS_PER_PAGE = 1024;
constexpr int DESCRIPTOR_PAGE_COUNT = 4096;

extern struct descriptor_state first_descriptors[DESCRIPTORS_PER_PAGE];

struct descriptor_state *descriptor_load_state(int fd);

// Returns the state of `fd`, or null. Queries the kernel if the open was not recorded.
static inline struct descriptor_state *descriptor_get_state(int fd)
{
    if (likely((unsigned)fd < DESCRIPTORS_PER_PAGE && !tls.vforked &&
               first_descriptors[fd].generation == process.generation))
        return &first_descriptors[fd];
    return descriptor_load_state(fd);
}

// Like descriptor_get_state(), but returns null instead of querying the kernel.
struct descriptor_state *descriptor_get_cached_state(int fd);

// Invalidates the table entry of `fd`, and returns its last state or null.
const struct descriptor_state *descriptor_remove_state(int fd);

// Returns the file to attribute the open to: `file`, except for O_TMPFILE and aliases such as /dev/stdout.
struct recorder_file *descriptor_register_open(struct recorder_thread *thread, int fd, struct recorder_file *file,
                                               int flags);

void descriptor_register_dup(struct descriptor_state *from, int to);
void descriptor_invalidate_range(unsigned first, unsigned last);

// Call before starting a child process, which inherits the descriptors and shares their positions.
void descriptor_share_all();

// Call after the O_APPEND flag of `fd` has been set or cleared.
void descriptor_set_append_flag(int fd, bool appends);

// Records the Lustre layout of `fd` again, since writes instantiate the components of a progressive layout.
void descriptor_reload_layout(const struct descriptor_state *descriptor, int fd);
void descriptor_reload_all_layouts();

static inline void descriptor_require_verification(struct descriptor_state *descriptor)
{
    descriptor->unverified_budget = descriptor->verified_count = 0;
    descriptor->is_write_predictable = false;
}
