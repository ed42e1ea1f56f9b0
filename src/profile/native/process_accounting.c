#include "profile/native/read_internal.h"

#include "base/memory.h"
#include "base/units.h"
#include "profile/native/entry_iterator.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

// rchar and wchar include the internal I/O of the kernel, the loader and glibc. The loader reads 832 bytes of each
// library; the remainder is small but variable, so a difference within the tolerance is ignored. A process that was
// forked or killed may have loaded libraries that its entry does not count.
constexpr int LIBRARY_BYTES = 832;
constexpr int PROGRAM_BYTES = 2048;
constexpr int JOB_TOLERANCE = 8 << 10;
constexpr int PROGRAM_TOLERANCE = 16 << 10;
constexpr int UNREPORTED_LIBRARIES_TOLERANCE = 256 << 10;
constexpr int WRITE_TOLERANCE = 256;

// The most recent process with a given pid.
struct accounted_process {
    uint32_t process;
    enum process_state state;
    int32_t parent_pid;
    int64_t spool_bytes;
    char exec_path[sizeof((struct process_entry){}.exec_path)];
};

static char *make_pid_key(const struct thread_stream *stream, const struct process_entry *entry, int32_t pid)
{
    return xasprintf("%u %" PRIu64 " %d", stream->block->node, entry->pid_namespace, pid);
}

static void add_saturating(int64_t *sum, int64_t value)
{
    *sum = MIN(counter_add_values(*sum, value), MAX_QUANTITY);
}

static void account_process_overhead(struct process_accounting *accounting, const struct process_entry *entry)
{
    bool loaded = !(entry->flags & PROCESS_FORKED);
    bool reported_libraries = loaded && entry->state == PROCESS_EXITED;
    add_saturating(&accounting->explained_bytes[DIRECTION_READ],
                   loaded * PROGRAM_BYTES + (int64_t)entry->library_count * LIBRARY_BYTES);
    add_saturating(&accounting->explained_bytes[DIRECTION_WRITE], entry->spool_bytes);
    add_saturating(&accounting->tolerance_bytes[DIRECTION_READ], reported_libraries || entry->state == PROCESS_REPLACED
                                                                     ? PROGRAM_TOLERANCE
                                                                     : UNREPORTED_LIBRARIES_TOLERANCE);
    add_saturating(&accounting->tolerance_bytes[DIRECTION_WRITE], WRITE_TOLERANCE);
    accounting->flags |= entry->flags;
}

// An exec that bypassed the wrappers leaves the previous entry in PROCESS_RUNNING.
static bool is_exec_continuation(const struct accounted_process *accounted, const struct process_entry *entry)
{
    bool bypassed =
        accounted->state == PROCESS_RUNNING && accounted->parent_pid == entry->parent_pid && entry->pid_namespace;
    return !(entry->flags & PROCESS_FORKED) && (accounted->state == PROCESS_REPLACED || bypassed);
}

static void note_unrecorded_exec(struct process_accounting *accounting, const struct accounted_process *accounted)
{
    if (accounted->state == PROCESS_REPLACED)
        profile_add_note(accounting->profile,
                         "%s could not be followed: it is static or set-user-ID, or runs in a container.",
                         *accounted->exec_path ? accounted->exec_path : "A program");
}

// Returns the process that `entry` continues after an exec, or else adds one to the profile.
static struct accounted_process *find_or_add_process(struct process_accounting *accounting,
                                                     const struct thread_stream *stream,
                                                     const struct process_entry *entry)
{
    AUTO_FREE char *key = make_pid_key(stream, entry, entry->pid);
    size_t count = accounting->pids.count, index = string_map_add_key(&accounting->pids, key);
    if (index < count && is_exec_continuation(&accounting->processes[index], entry))
        return &accounting->processes[index];
    struct accounted_process *accounted =
        index < count ? &accounting->processes[index] : APPEND(accounting->processes, count);
    note_unrecorded_exec(accounting, accounted);
    AUTO_FREE char *parent_key = make_pid_key(stream, entry, entry->parent_pid);
    ptrdiff_t parent = entry->parent_pid != entry->pid ? string_map_find_key(&accounting->pids, parent_key) : -1;
    *accounted = (struct accounted_process){accounting->profile->process_count};
    struct profile_process *process = profile_add_process(accounting->profile, 0);
    process->parent = parent >= 0 ? accounting->processes[parent].process : NO_INDEX;
    process->pid = counter_clamp_to_zero(entry->pid);
    process->start_ns = entry->start_ns + stream->time_offset_ns;
    return accounted;
}

bool accounting_add_process(struct process_accounting *accounting, struct thread_stream *stream,
                            const struct process_entry *entry)
{
    if (!is_valid_quantity(entry->start_ns) || !is_valid_quantity(entry->end_ns) || !is_valid_quantity(entry->cpu_ns) ||
        !is_valid_quantity(entry->major_faults) || !is_valid_quantity(entry->spool_bytes) ||
        !is_valid_quantity(entry->device_bytes[0]) || !is_valid_quantity(entry->device_bytes[1]) ||
        entry->rank >= MAX_RANK_COUNT || entry->rank_count > MAX_RANK_COUNT || entry->state > PROCESS_REPLACED)
        return false;
    struct accounted_process *accounted = find_or_add_process(accounting, stream, entry);
    accounted->state = entry->state;
    accounted->parent_pid = entry->parent_pid;
    memcpy(accounted->exec_path, entry->exec_path, sizeof accounted->exec_path - 1);
    if (!(accounting->archive->nodes[stream->block->node].header.flags & SPOOL_IN_MEMORY))
        add_saturating(&accounted->spool_bytes, entry->spool_bytes);
    account_process_overhead(accounting, entry);

    struct profile *profile = accounting->profile;
    struct profile_process *process = &profile->processes[stream->process = accounted->process];
    process->rank = MAX(entry->rank, 0);
    profile->rank_count = MAX(profile->rank_count, MAX(entry->rank_count, process->rank + 1));
    process->host = profile_copy_string(profile, entry->strings);
    process->command = profile_copy_string(profile, entry_get_next_string(entry->strings));

    process->end_ns = MAX(MAX(process->end_ns, process->start_ns), entry->end_ns + stream->time_offset_ns);
    process->unfinished = entry->state == PROCESS_RUNNING;
    process->unexplained_bytes[DIRECTION_READ] = process->unexplained_bytes[DIRECTION_WRITE] = 0;
    // A Go program exits without calling libc, so its resource usage may never have been stored.
    if (process->unfinished && !entry->cpu_ns)
        return true;
    process->cpu_ns = MAX(process->cpu_ns, entry->cpu_ns);
    process->major_faults = MAX(process->major_faults, entry->major_faults);
    process->device_bytes[DIRECTION_READ] = entry->device_bytes[OP_READ];
    process->device_bytes[DIRECTION_WRITE] =
        counter_clamp_to_zero(entry->device_bytes[OP_WRITE] - accounted->spool_bytes);
    return true;
}

void accounting_add_thread(struct process_accounting *accounting, const struct thread_entry *entry)
{
    for (enum profile_direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        add_saturating(&accounting->explained_bytes[direction], entry->counted_bytes[direction]);
        add_saturating(&accounting->piped_bytes[direction], entry->piped_bytes[direction]);
    }
}

// The kernel's counters cover whole process trees, so unexplained bytes are attributed to process 0.
static void compute_unexplained_bytes(struct process_accounting *accounting)
{
    struct profile *profile = accounting->profile;
    for (enum profile_direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        int64_t kernel_bytes = 0;
        for (size_t i = 0; i < accounting->archive->node_count; i++)
            add_saturating(&kernel_bytes, (int64_t)accounting->archive->nodes[i].header.kernel_bytes[direction]);
        // Pipe bytes recorded at only one end were transferred at the other end by an unrecorded call.
        int64_t piped = counter_clamp_to_zero(accounting->piped_bytes[!direction] - accounting->piped_bytes[direction]);
        int64_t unexplained = kernel_bytes - accounting->explained_bytes[direction] - piped;
        if (unexplained <= JOB_TOLERANCE + accounting->tolerance_bytes[direction])
            continue;
        profile->processes[0].unexplained_bytes[direction] = unexplained;
        profile_add_note(profile,
                         "The kernel counted %s %s by calls that the recorder cannot see, such as a "
                         "static or Go program's; their pipes and sockets may be among it.",
                         format_bytes((double)unexplained).text, direction ? "written" : "read");
    }
}

static void add_unrecorded_command(struct profile *profile)
{
    struct profile_process *process = profile_add_process(profile, 0);
    process->command = profile->command;
    process->start_ns = process->end_ns = 0;
    process->unexplained_bytes[DIRECTION_READ] = process->unexplained_bytes[DIRECTION_WRITE] = 0;
}

#define MARK_INCOMPLETE(profile, ...) ((profile)->incomplete = true, profile_add_note(profile, __VA_ARGS__))

static void evaluate_node_completeness(struct profile *profile, const struct archive_node *node, bool any_unfinished,
                                       bool root_unfinished)
{
    const struct spool_header *header = &node->header;
    if (header->flags & SPOOL_DATA_LOST)
        MARK_INCOMPLETE(profile, "Some calls were not recorded, since the spool could not grow.");
    else if (header->flags & SPOOL_INTERRUPTED)
        MARK_INCOMPLETE(profile, "The job was stopped by a signal; the profile holds all until then.");
    else if (header->supervisor_count ? header->finished_supervisor_count < header->supervisor_count : root_unfinished)
        MARK_INCOMPLETE(profile, "The job is still running or was killed; this is its I/O so far.");
    else if (header->flags & SPOOL_ORPHANS_RUNNING && any_unfinished)
        MARK_INCOMPLETE(profile, "Some processes were still running when the command ended.");
    else if (node->truncated && !any_unfinished)
        MARK_INCOMPLETE(profile, "The end of a spool is missing.");

    if (header->flags & SPOOL_ATTACHED) {
        profile_add_note(profile, "The process was observed from outside, so its times and bytes are sampled, and its "
                                  "calls are not counted.");
        return;
    }
    if (header->finished_supervisor_count && profile->exit_status <= 0) {
        int status = header->wait_status;
        profile->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        if (WIFSIGNALED(status) && !(header->flags & SPOOL_INTERRUPTED))
            profile_add_note(profile, "The command was killed by signal %d; none of its I/O is lost.",
                             WTERMSIG(status));
    }
    if (header->finished_supervisor_count && !header->process_count)
        profile_add_note(profile, "The command did not load the recorder: it is static or set-user-ID.");
}

static void check_missing_ranks(struct profile *profile)
{
    AUTO_FREE bool *seen = xcalloc(profile->rank_count, sizeof *seen);
    int32_t missing_count = profile->rank_count;
    for (size_t i = 0; i < profile->process_count; i++) {
        missing_count -= !seen[profile->processes[i].rank];
        seen[profile->processes[i].rank] = true;
    }
    if (missing_count)
        MARK_INCOMPLETE(profile, "%d of the %d ranks are not in this profile.", missing_count, profile->rank_count);
}

static void check_missing_supervisors(struct profile *profile, const struct profile_archive *archive)
{
    uint64_t count = 0;
    for (size_t i = 0; i < archive->node_count; i++)
        count += archive->nodes[i].header.supervisor_count;
    if (count && count < archive->job.launched_count && !profile->incomplete)
        MARK_INCOMPLETE(profile, "Only %" PRIu64 " of the %u ranks' iohop processes are in this profile.", count,
                        archive->job.launched_count);
}

// Excludes files that are mapped only as shared memory, as in every MPI implementation.
static bool is_mapped_data_file(const struct profile *profile, const struct profile_record *record)
{
    const char *path = profile->files[record->file].path;
    return record_get_counter(record, COUNTER_BYTES_MAPPED) > 0 && !profile_is_system_path(path) &&
           !strstr(path, "/dev/shm/") && !strstr(path, "/ompi.") && !strstr(path, "/memfd:");
}

static void note_unrecorded_io(const struct process_accounting *accounting)
{
    struct profile *profile = accounting->profile;
    int64_t mapped = 0, faults = 0, device[DIRECTION_COUNT] = {};
    for (size_t i = 0; i < profile->record_count; i++)
        if (is_mapped_data_file(profile, &profile->records[i]))
            add_saturating(&mapped, record_get_counter(&profile->records[i], COUNTER_BYTES_MAPPED));
    for (size_t i = 0; i < profile->process_count; i++) {
        add_saturating(&faults, profile->processes[i].major_faults);
        for (enum profile_direction direction = 0; direction < DIRECTION_COUNT; direction++)
            add_saturating(&device[direction], profile->processes[i].device_bytes[direction]);
    }
    AUTO_FREE char *devices =
        xasprintf("devices read %s and wrote %s", format_bytes((double)device[DIRECTION_READ]).text,
                  format_bytes((double)device[DIRECTION_WRITE]).text);
    if (mapped)
        profile_add_note(profile,
                         "%s of files were mapped into memory, whose I/O takes no call; in all, there "
                         "were %s major faults, and %s.",
                         format_bytes((double)mapped).text, format_count((double)faults).text, devices);
    if (accounting->flags & PROCESS_RAW_RING)
        profile_add_note(profile,
                         "An io_uring was driven without the shared liburing, so its requests are not "
                         "counted; in all, %s.",
                         devices);
    if (accounting->flags & PROCESS_STDIO_UNHOOKED)
        profile_add_note(profile, "This C library's stdio cannot be followed, so its bytes are unexplained.");
}

void accounting_finalize_profile(struct process_accounting *accounting)
{
    struct profile *profile = accounting->profile;
    if (!profile->process_count)
        add_unrecorded_command(profile);
    bool any_unfinished = false, root_unfinished = false;
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct profile_process *process = &profile->processes[i];
        profile->run_ns = MAX(profile->run_ns, process->end_ns);
        any_unfinished |= process->unfinished;
        root_unfinished |= process->unfinished && process->parent == NO_INDEX;
    }
    for (size_t i = 0; i < accounting->pids.count; i++)
        note_unrecorded_exec(accounting, &accounting->processes[i]);
    if (!accounting->archive->node_count)
        MARK_INCOMPLETE(profile, "Nothing is here yet: the job's spools, in the directory whose name is this "
                                 "file's with " LIVE_SUFFIX " added, are missing.");
    for (size_t i = 0; i < accounting->archive->node_count; i++)
        evaluate_node_completeness(profile, &accounting->archive->nodes[i], any_unfinished, root_unfinished);
    check_missing_ranks(profile);
    check_missing_supervisors(profile, accounting->archive);
    compute_unexplained_bytes(accounting);
    note_unrecorded_io(accounting);
}
