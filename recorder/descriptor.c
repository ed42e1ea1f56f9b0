#include "descriptor.h"

#include "base/memory.h"
#include "kernel.h"

#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

constexpr int LUSTRE_MAGIC = 0x0bd00bd0;
constexpr uint32_t COMPOSITE_LAYOUT_MAGIC = 0x0bd60bd0;

struct descriptor_state first_descriptors[DESCRIPTORS_PER_PAGE];
static struct descriptor_state *pages[DESCRIPTOR_PAGE_COUNT];
static unsigned fd_upper_bound; // greater than every fd in the table

static struct descriptor_state *find_slot(unsigned fd)
{
    if (fd < DESCRIPTORS_PER_PAGE)
        return &first_descriptors[fd];
    struct descriptor_state *page = __atomic_load_n(&pages[fd / DESCRIPTORS_PER_PAGE], __ATOMIC_ACQUIRE);
    return page ? &page[fd % DESCRIPTORS_PER_PAGE] : nullptr;
}

ALWAYS_INLINE struct descriptor_state *find_or_allocate_slot(unsigned fd)
{
    static thread_local struct descriptor_state scratch_slot;
    if (fd >= DESCRIPTORS_PER_PAGE * DESCRIPTOR_PAGE_COUNT || process_is_vfork_child()) {
        scratch_slot = (struct descriptor_state){};
        return &scratch_slot;
    }
    for (unsigned bound; (bound = __atomic_load_n(&fd_upper_bound, __ATOMIC_RELAXED)) <= fd;)
        __sync_bool_compare_and_swap(&fd_upper_bound, bound, fd + 1);
    if (!find_slot(fd)) {
        void *page = kernel_allocate_pages(sizeof first_descriptors);
        if (page && !__sync_bool_compare_and_swap(&pages[fd / DESCRIPTORS_PER_PAGE], nullptr, page))
            RAW_SYSCALL(munmap, page, sizeof first_descriptors);
    }
    return find_slot(fd);
}

struct descriptor_state *descriptor_get_cached_state(int fd)
{
    struct descriptor_state *slot = (unsigned)fd < fd_upper_bound ? find_slot(fd) : nullptr;
    return slot && slot->generation == process.generation && !process_is_vfork_child() ? slot : nullptr;
}

const struct descriptor_state *descriptor_remove_state(int fd)
{
    struct descriptor_state *known = descriptor_get_cached_state(fd);
    if (known)
        known->generation = 0;
    else
        descriptor_invalidate_range(fd, fd);
    return known;
}

ALWAYS_INLINE void publish_descriptor(struct descriptor_state *slot, struct descriptor_state contents)
{
    *slot = contents;
    __atomic_store_n(&slot->generation, process.generation, __ATOMIC_RELEASE);
}

void descriptor_invalidate_range(unsigned first, unsigned last)
{
    if (process_is_vfork_child())
        return;
    for (unsigned fd = first; fd <= last && fd < fd_upper_bound; fd++) {
        struct descriptor_state *slot = find_slot(fd);
        if (slot)
            slot->generation = 0; // keep the other fields for a call in progress on another thread
    }
}

// Terminals, sockets and pipes are not KIND_FILE: time blocked on a user or another process is not I/O time.
static enum recorder_file_kind classify_file(const struct stat *status)
{
    unsigned major_number = major(status->st_rdev);
    switch (status->st_mode & S_IFMT) {
    case S_IFREG:
    case S_IFDIR:
    case S_IFBLK:
    case S_IFLNK:
        return KIND_FILE;
    case S_IFCHR:
        return major_number == MEM_MAJOR ? KIND_FILE : KIND_OTHER;
    case S_IFIFO:
        for (size_t i = 0; i < COUNT_OF(spool->external_pipe_inodes); i++)
            if (status->st_ino == spool->external_pipe_inodes[i])
                return KIND_OTHER;
        return KIND_PIPE;
    default:
        return KIND_OTHER;
    }
}

static bool is_on_lustre(struct recorder_thread *thread, int fd, dev_t device)
{
    static char yes, no;
    void *cached = table_get_value(&thread->table, device + 1, KEY_FILE_SYSTEM);
    if (!cached) {
        struct statfs file_system;
        cached = !RAW_SYSCALL(fstatfs, fd, &file_system) && file_system.f_type == LUSTRE_MAGIC ? &yes : &no;
        table_put_value(&thread->table, device + 1, KEY_FILE_SYSTEM, cached);
    }
    return cached == &yes;
}

// A composite layout grows when a component is instantiated, so one of the same size is not recorded again.
static void record_layout(struct recorder_thread *thread, struct recorder_file *file, int fd)
{
    long size = RAW_SYSCALL(fgetxattr, fd, "lustre.lov", thread->path, NAME_CAPACITY);
    if (size < (long)sizeof COMPOSITE_LAYOUT_MAGIC || size == file->layout_size)
        return;
    file_add_detail(thread, file, ENTRY_STRIPING, thread->path, size);
    file->layout_size = memcmp(thread->path, &COMPOSITE_LAYOUT_MAGIC, sizeof COMPOSITE_LAYOUT_MAGIC) ? 0 : size;
}

static void load_file_attributes(struct recorder_thread *thread, struct recorder_file *file, int fd,
                                 const struct stat *status)
{
    if (file->kind)
        return;
    file->kind = classify_file(status);
    file->inode = status->st_ino;
    file->is_regular = S_ISREG(status->st_mode);
    file->alignment = file->entry->alignment = status->st_blksize;
    file->entry->device = status->st_dev;
    // Like every file system without a device, Lustre has major number 0.
    if (file->is_regular && !major(status->st_dev) && is_on_lustre(thread, fd, status->st_dev))
        record_layout(thread, file, fd);
}

static bool load_descriptor_state(struct descriptor_state *slot, int fd)
{
    struct stat status;
    if (RAW_SYSCALL(fstat, fd, &status))
        return false;
    struct descriptor_state found = {.kind = classify_file(&status), .is_shared = true, .position = UNKNOWN};
    if (found.kind == KIND_FILE) {
        struct recorder_thread *thread = thread_begin_update();
        if (!thread)
            return false;
        // After a fork, an inherited descriptor keeps the path that the parent recorded.
        struct recorder_file *inherited = slot->generation ? slot->file : nullptr;
        bool is_same_file =
            inherited && inherited->inode == status.st_ino && inherited->entry->device == (uint32_t)status.st_dev;
        found.file = is_same_file ? file_get_thread_copy(thread, inherited) : file_intern_by_fd(thread, fd);
        if (found.file && !is_same_file && !status.st_nlink && found.file->inode != status.st_ino)
            found.file = file_add_deleted_entry(thread, found.file);
        if (found.file)
            load_file_attributes(thread, found.file, fd, &status);
        thread_end_update(thread);
        if (!found.file)
            return false;
        if (*found.file->entry->strings != '/') // such as anon_inode:[eventfd]
            found.kind = KIND_OTHER;
        long flags = RAW_SYSCALL(fcntl, fd, F_GETFL);
        found.appends = flags & O_APPEND;
        found.may_extend_layout = found.file->layout_size && flags & O_ACCMODE;
        found.size = status.st_size;
    }
    publish_descriptor(slot, found);
    return true;
}

struct descriptor_state *descriptor_load_state(int fd)
{
    if (fd < 0)
        return nullptr;
    PRESERVE_ERRNO;
    struct descriptor_state *slot = find_or_allocate_slot(fd);
    if (slot && slot->generation != process.generation && !load_descriptor_state(slot, fd))
        slot = nullptr;
    return slot;
}

// Paths such as /dev/stdout and /proc/self/fd/3 may resolve to a different file on each open.
static bool is_descriptor_alias_path(const struct recorder_file *file)
{
    const char *path = file->entry->strings;
    if (path[1] == 'd')
        return !strncmp(path, "/dev/std", 8) || !strncmp(path, "/dev/fd/", 8);
    return path[1] == 'p' && !strncmp(path, "/proc/", 6) && strstr(path, "/fd/");
}

struct recorder_file *descriptor_register_open(struct recorder_thread *thread, int fd, struct recorder_file *file,
                                               int flags)
{
    struct descriptor_state *slot = find_or_allocate_slot(fd);
    if (!slot)
        return file;
    struct descriptor_state opened = {
        .appends = flags & O_APPEND,
        .is_newly_opened = true,
        .file = file,
        .size = flags & (O_TRUNC | O_EXCL) ? 0 : UNKNOWN,
    };
    bool unnamed = file && (is_descriptor_alias_path(file) || (flags & O_TMPFILE) == O_TMPFILE);
    // In a parallel job, a process on another node may have renamed the file.
    if (file && file->kind && !file->entry->rolled_up && !unnamed && process.entry->rank_count <= 1) {
        opened.kind = file->kind;
    } else if (file) {
        struct stat status;
        if (!RAW_SYSCALL(fstat, fd, &status)) {
            opened.kind = classify_file(&status);
            opened.size = status.st_size;
            if (unnamed && opened.kind == KIND_FILE)
                opened.file = file_intern_by_fd(thread, fd);
            else if (file->kind && file->is_regular && !file->entry->rolled_up && file->inode != status.st_ino)
                opened.file = file_replace_entry(thread, file);
            if (opened.file)
                load_file_attributes(thread, opened.file, fd, &status);
        }
    }
    bool is_traced = thread->trace_from_ns != thread->trace_until_ns;
    opened.unverified_budget = is_traced || opened.appends ? 0 : INT64_MAX;
    opened.is_write_predictable = opened.size != UNKNOWN && !is_traced;
    opened.may_extend_layout = opened.file && opened.file->layout_size && flags & O_ACCMODE;
    if (opened.file && opened.kind)
        publish_descriptor(slot, opened);
    else
        slot->generation = 0;
    return opened.file;
}

void descriptor_register_dup(struct descriptor_state *from, int to)
{
    if (!from || process_is_vfork_child()) {
        descriptor_invalidate_range(to, to);
        return;
    }
    struct descriptor_state *slot = find_or_allocate_slot(to);
    if (!slot || slot == from)
        return;
    from->is_shared = true;
    descriptor_require_verification(from);
    struct descriptor_state copy = *from;
    copy.position = UNKNOWN;
    copy.position_lock = 0;
    publish_descriptor(slot, copy);
}

void descriptor_share_all()
{
    for (unsigned fd = 0; fd < fd_upper_bound; fd++) {
        struct descriptor_state *descriptor = descriptor_get_cached_state((int)fd);
        if (descriptor) {
            descriptor->is_shared = true;
            descriptor_require_verification(descriptor);
        }
    }
}

void descriptor_set_append_flag(int fd, bool appends)
{
    const struct descriptor_state *changed = descriptor_get_cached_state(fd);
    if (!changed || changed->kind != KIND_FILE || changed->appends == appends)
        return;
    PRESERVE_ERRNO;
    for (int other_fd = 0; other_fd < (int)fd_upper_bound; other_fd++) { // duplicates share the flag
        struct descriptor_state *other = descriptor_get_cached_state(other_fd);
        if (other && other->file == changed->file) {
            other->appends = RAW_SYSCALL(fcntl, other_fd, F_GETFL) & O_APPEND;
            other->size = UNKNOWN;
            descriptor_require_verification(other);
        }
    }
}

COLD void descriptor_reload_layout(const struct descriptor_state *descriptor, int fd)
{
    PRESERVE_ERRNO;
    struct recorder_thread *thread = thread_begin_update();
    if (!thread)
        return;
    struct recorder_file *file = file_get_thread_copy(thread, descriptor->file);
    if (file)
        record_layout(thread, file, fd);
    thread_end_update(thread);
}

void descriptor_reload_all_layouts()
{
    for (int fd = 0; fd < (int)fd_upper_bound; fd++) {
        const struct descriptor_state *descriptor = descriptor_get_cached_state(fd);
        if (descriptor && descriptor->may_extend_layout)
            descriptor_reload_layout(descriptor, fd);
    }
}
