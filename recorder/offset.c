#include "offset.h"

#include "base/random.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <unistd.h>

// A lock whose owner has not changed for this long is taken over: the owner may have been killed or stopped.
constexpr int LOCK_TIMEOUT_NS = 200000000;
constexpr uint32_t LOCK_CONTENDED = 1;
constexpr uint32_t LOCK_FILE_MASK = 0xfff00000;

constexpr int MAX_UNVERIFIED_BUDGET = 1024;

static bool is_tracing()
{
    return spool->job.trace_from_ns != spool->job.trace_until_ns && process_get_time_ns() < spool->job.trace_until_ns;
}

// Identifies the file in the bits of LOCK_FILE_MASK, and the calling thread among those of the node in the others.
static uint32_t get_lock_token(const struct recorder_file *file)
{
    uint32_t file_bits = (uint32_t)random_mix_bits(file->inode) & LOCK_FILE_MASK;
    uint32_t thread_bits = (uint32_t)random_mix_bits((uintptr_t)&tls ^ (uint64_t)process.number << 40) | 2;
    return file_bits | (thread_bits & ~LOCK_FILE_MASK & ~LOCK_CONTENDED);
}

static bool is_held_for_same_file(const uint32_t *lock, uint32_t token)
{
    uint32_t owner = __atomic_load_n(lock, __ATOMIC_SEQ_CST);
    return owner && !((owner ^ token) & LOCK_FILE_MASK);
}

// Returns false, without the lock, if it is held for another file and `waits_for_other_files` is false.
static bool acquire_lock(uint32_t *lock, uint32_t token, bool waits_for_other_files)
{
    if (likely(__sync_bool_compare_and_swap(lock, 0, token)))
        return true;
    for (uint32_t expired_owner = 0;;) {
        uint32_t owner = __atomic_load_n(lock, __ATOMIC_RELAXED) & ~LOCK_CONTENDED;
        if (owner && (owner ^ token) & LOCK_FILE_MASK && !waits_for_other_files)
            return false;
        // The owner is this thread if a signal handler or a cancellation interrupted its transfer.
        uint32_t next_owner = !owner || owner == token || owner == expired_owner ? token : owner;
        if (!__sync_bool_compare_and_swap(lock, owner, next_owner | LOCK_CONTENDED) &&
            !__sync_bool_compare_and_swap(lock, owner | LOCK_CONTENDED, next_owner | LOCK_CONTENDED))
            continue;
        if (next_owner == token)
            return true;
        struct timespec timeout = {.tv_nsec = LOCK_TIMEOUT_NS};
        bool timed_out =
            RAW_SYSCALL(futex, lock, FUTEX_WAIT, owner | LOCK_CONTENDED, &timeout) && errno != EAGAIN && errno != EINTR;
        expired_owner = timed_out ? owner : 0;
    }
}

// Returns false if the lock has been taken over.
static bool release_lock(uint32_t *lock, uint32_t token)
{
    if (likely(__sync_bool_compare_and_swap(lock, token, 0)))
        return true;
    if (!__sync_bool_compare_and_swap(lock, token | LOCK_CONTENDED, 0))
        return false;
    RAW_SYSCALL(futex, lock, FUTEX_WAKE, INT32_MAX);
    return true;
}

// Returns the index of the lock that it has taken. Each file has a second lock for when another file occupies its
// first: that file's transfer may be waiting for this process, if it is a debugger or a FUSE server.
static unsigned acquire_shared_lock(uint64_t inode, uint32_t token)
{
    constexpr unsigned HALF = POSITION_LOCK_COUNT / 2;
    uint32_t *locks = get_shared_state()->position_locks;
    unsigned first = inode % HALF, second = HALF + inode / HALF % HALF;
    while (!acquire_lock(&locks[first], token, false)) {
        acquire_lock(&locks[second], token, true);
        if (!is_held_for_same_file(&locks[first], token))
            return second;
        release_lock(&locks[second], token);
    }
    if (is_held_for_same_file(&locks[second], token) && acquire_lock(&locks[second], token, false))
        release_lock(&locks[second], token);
    return first;
}

// Returns the `lock_index` of an offset_query.
static uint8_t acquire_position_lock(struct descriptor_state *descriptor, bool is_shared)
{
    uint32_t token = get_lock_token(descriptor->file);
    if (is_shared)
        return 2 + acquire_shared_lock(descriptor->file->inode, token);
    acquire_lock(&descriptor->position_lock, token, true);
    return 1;
}

static bool release_position_lock(const struct recorder_call *call)
{
    uint32_t *shared_locks = get_shared_state()->position_locks;
    return release_lock(call->offset_query.lock_index == 1 ? &call->descriptor->position_lock
                                                           : &shared_locks[call->offset_query.lock_index - 2],
                        get_lock_token(call->file));
}

static int64_t query_file_size(int fd)
{
    struct stat status;
    return RAW_SYSCALL(fstat, fd, &status) ? 0 : status.st_size;
}

void offset_switch_alias(struct descriptor_state *descriptor)
{
    struct descriptor_state *previous = descriptor->file->last_alias;
    if (previous == descriptor)
        return;
    if (previous && previous->file == descriptor->file)
        descriptor_require_verification(previous);
    descriptor->file->last_alias = descriptor;
}

struct offset_query offset_prepare_query(struct descriptor_state *descriptor, int fd, bool is_write, bool uses_position,
                                         bool has_append_flag, bool may_block)
{
    PRESERVE_ERRNO;
    bool traced = is_tracing(), is_regular = descriptor->file->is_regular;
    bool may_have_changed = traced && is_regular && (descriptor->is_shared || descriptor->appends);
    if (is_write && may_have_changed && descriptor->is_shared && !uses_position) // by fcntl() in another process
        descriptor->appends = RAW_SYSCALL(fcntl, fd, F_GETFL) & O_APPEND;
    bool appends = is_write && (has_append_flag || descriptor->appends);
    // A device has no meaningful size, and the position of some stays 0.
    bool needs_query =
        is_regular &&
        (has_append_flag || (uses_position ? traced || descriptor->unverified_budget <= 0 : traced && appends));
    if (is_write && descriptor->size == UNKNOWN && !(needs_query && descriptor->appends))
        descriptor->size = query_file_size(fd);
    if (is_write)
        descriptor->is_write_predictable = !may_have_changed && descriptor->size != UNKNOWN;
    if (!is_regular && uses_position) {
        if (descriptor->position == UNKNOWN || descriptor->is_shared)
            descriptor->position = MAX(RAW_SYSCALL(lseek, fd, 0L, SEEK_CUR), 0);
        descriptor->unverified_budget = INT64_MAX;
    }
    if (!needs_query)
        return (struct offset_query){};
    descriptor->fd = fd;
    return (struct offset_query){
        uses_position ? QUERY_POSITION : QUERY_SIZE,
        traced && may_block ? acquire_position_lock(descriptor, descriptor->is_shared || appends) : 0};
}

static void grant_unverified_budget(struct descriptor_state *descriptor, bool was_predicted)
{
    if (!descriptor->is_shared && !descriptor->appends) {
        descriptor->unverified_budget = INT64_MAX;
        return;
    }
    offset_switch_alias(descriptor);
    uint32_t count = was_predicted ? descriptor->verified_count + 1 : 0;
    descriptor->unverified_budget = count / 8;
    descriptor->verified_count = MIN(count + count / 8, 8 * MAX_UNVERIFIED_BUDGET);
}

int64_t offset_finish_query(const struct recorder_call *call, long transferred)
{
    PRESERVE_ERRNO;
    struct descriptor_state *descriptor = call->descriptor;
    bool uses_position = call->offset_query.kind == QUERY_POSITION, is_write = call->operation == OP_WRITE;
    int64_t end = transferred < 0 ? UNKNOWN
                  : uses_position ? RAW_SYSCALL(lseek, descriptor->fd, 0L, SEEK_CUR)
                                  : query_file_size(descriptor->fd);
    int64_t offset = end - transferred;
    if (call->offset_query.lock_index && !release_position_lock(call))
        offset = UNKNOWN;
    if (end < 0 || offset < 0) {
        descriptor_require_verification(descriptor);
        return UNKNOWN;
    }
    bool traced = call->offset_query.lock_index || is_tracing();
    if (uses_position && traced)
        descriptor->unverified_budget = 0;
    else if (uses_position)
        grant_unverified_budget(descriptor,
                                offset == (is_write && descriptor->appends ? descriptor->size : descriptor->position));
    if (uses_position)
        descriptor->position = end;
    if (is_write && descriptor->appends)
        descriptor->size = end;
    return offset;
}

int64_t offset_predict_async(struct descriptor_state *descriptor, int fd, bool is_write, int64_t offset, int64_t size,
                             bool appends, bool *extends_file)
{
    PRESERVE_ERRNO;
    bool queries_size = is_write && appends && is_tracing();
    if (offset == AT_FILE_POSITION) {
        offset = RAW_SYSCALL(lseek, fd, 0L, SEEK_CUR);
        descriptor_require_verification(descriptor);
    }
    if (!is_write)
        return offset;
    int64_t file_size = queries_size || descriptor->size == UNKNOWN ? query_file_size(fd) : descriptor->size;
    if (appends) // earlier requests may still be in flight
        offset = MAX(file_size, descriptor->async_append_end);
    *extends_file = offset >= 0 && offset > file_size - size;
    if (appends)
        descriptor->async_append_end = offset + size;
    descriptor->size = *extends_file ? offset + size : file_size;
    return offset;
}
