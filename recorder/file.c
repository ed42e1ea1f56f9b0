#include "file.h"

#include "base/memory.h"
#include "base/random.h"
#include "path.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

constexpr int MAX_ROLLUP_DIRECTORIES = 10000;

// Limits the entries of a path that is created and unlinked in a loop, such as a database's journal.
constexpr int MAX_UNLINKED_ENTRIES = 64;

// Covers the granularity of file timestamps, and the clock offset of a file server.
constexpr int CTIME_MARGIN_S = 2;

ALWAYS_INLINE uint64_t hash_name(const char *name, size_t size, bool rolled_up)
{
    uint64_t hash = 2 * size + rolled_up, word = 0;
    size -= 2; // skip the NULs: they were just stored, so a wider load would stall store forwarding
    for (size_t offset = 0; offset + sizeof word < size; offset += sizeof word) {
        memcpy(&word, name + offset, sizeof word);
        hash = (hash << 23 | hash >> 41) ^ word * RANDOM_GOLDEN_GAMMA;
    }
    if (size >= sizeof word)
        memcpy(&word, name + size - sizeof word, sizeof word);
    for (size_t i = 0; size < sizeof word && i < size; i++)
        word = word << 8 | (unsigned char)name[i];
    return random_mix_bits(random_mix_bits(hash) + word) | 1;
}

// `name` is a path and a dataset name, each NUL-terminated. On a miss, `*key` is the key to insert under.
static struct recorder_file *find_file(struct recorder_thread *thread, const char *name, size_t size, bool rolled_up,
                                       uint64_t *key)
{
    for (*key = hash_name(name, size, rolled_up);; *key += 2) {
        struct recorder_file *file = table_get_value(&thread->table, *key, KEY_NAME);
        if (!file || (file->name_size == size && file->entry->rolled_up == rolled_up &&
                      !memcmp(file->entry->strings, name, size)))
            return file;
    }
}

// The length of the parent directory of the first `length` bytes of `path`.
static size_t get_parent_length(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    return slash ? MAX(slash - path, 1) : 1;
}

static uint32_t get_rename_version(const struct recorder_file *file)
{
    const struct spool_shared_state *shared = get_shared_state();
    return shared->directory_rename_count + shared->rename_counts[file->name_slot];
}

static void store_name_versions(struct recorder_file *file)
{
    file->rename_version = get_rename_version(file);
    file->unlink_version = get_shared_state()->unlink_counts[file->name_slot];
}

// Records the symbolic links among the directories of `path`. Each directory is examined once per thread.
static void record_directory_links(struct recorder_thread *thread, char *path, size_t path_length)
{
    for (size_t length = path_length; (length = get_parent_length(path, length)) > 1;) {
        uint64_t key = hash_name(path, length + 2, false);
        if (table_get_value(&thread->table, key, KEY_DIRECTORY) ||
            !table_put_value(&thread->table, key, KEY_DIRECTORY, thread))
            return;
        path[length] = '\0';
        path_record_link(thread, path);
        path[length] = '/';
    }
}

static struct recorder_file *add_file(struct recorder_thread *thread, char *name, size_t size, bool rolled_up,
                                      uint64_t key)
{
    size_t path_length = strlen(name), parent_length = get_parent_length(name, path_length);
    record_directory_links(thread, name, path_length);
    if (!log_reserve_bytes(&thread->log, sizeof(struct file_entry) + size + sizeof(uint64_t)))
        return nullptr;
    struct recorder_file *file = thread_allocate_memory(thread, sizeof *file);
    if (!file || !table_put_value(&thread->table, key, KEY_NAME, file))
        return nullptr;
    file->owner = thread;
    file->number = thread->file_count++;
    file->name_size = size;
    // The slot ignores the directory, which other processes may reach through other links.
    size_t base_offset = MIN(parent_length + (parent_length > 1), path_length);
    file->name_slot = (hash_name(name + base_offset, path_length - base_offset + 2, false) >> 1) % NAME_SLOT_COUNT;
    store_name_versions(file);
    file->entry = log_begin_entry(&thread->log, ENTRY_FILE, sizeof *file->entry + size);
    file->entry->rolled_up = rolled_up;
    file->entry->named_ns = process_get_time_ns();
    memcpy(file->entry->strings, name, size);
    log_commit_entry(&thread->log, file->entry);
    return file;
}

// Above the memory limit, a new file is counted under its directory. Above MAX_ROLLUP_DIRECTORIES, a new directory is
// counted under its nearest known ancestor.
COLD static struct recorder_file *roll_up_to_directory(struct recorder_thread *thread)
{
    char *name = thread->path;
    for (size_t length = strlen(name);;) {
        length = get_parent_length(name, length);
        name[length] = name[length + 1] = '\0';
        uint64_t key;
        struct recorder_file *directory = find_file(thread, name, length + 2, true, &key);
        if (directory)
            return directory;
        if (thread->directory_count < MAX_ROLLUP_DIRECTORIES || length == 1) {
            thread->directory_count++;
            return add_file(thread, name, length + 2, true, key);
        }
    }
}

// Adds the file whose name is the first `size` bytes of thread->path.
static struct recorder_file *add_file_or_roll_up(struct recorder_thread *thread, size_t size, bool rolled_up,
                                                 uint64_t key)
{
    if (process.memory_bytes > spool->job.memory_limit && !rolled_up)
        return roll_up_to_directory(thread);
    return add_file(thread, thread->path, size, rolled_up, key);
}

static struct recorder_file *intern_path(struct recorder_thread *thread, size_t length)
{
    thread->path[length] = thread->path[length + 1] = '\0';
    uint64_t key;
    struct recorder_file *file = find_file(thread, thread->path, length + 2, false, &key);
    return file ?: add_file_or_roll_up(thread, length + 2, false, key);
}

struct recorder_file *file_intern_by_fd(struct recorder_thread *thread, int fd)
{
    return file_revalidate_name(thread, intern_path(thread, path_read_descriptor(fd, thread->path)));
}

static size_t copy_directory_path(struct recorder_thread *thread, int fd, const struct recorder_file *directory)
{
    if (fd == AT_FDCWD)
        return path_copy_cwd(thread);
    bool is_current = directory->rename_version == get_rename_version(directory);
    if (is_current && !directory->entry->rolled_up && *directory->entry->strings == '/' &&
        strncmp(directory->entry->strings, UNNAMED_DESCRIPTOR_PREFIX, strlen(UNNAMED_DESCRIPTOR_PREFIX)) != 0)
        return stpcpy(thread->path, directory->entry->strings) - thread->path;
    return path_read_directory(fd, thread->path);
}

static struct recorder_file *find_unnormalized_path(struct recorder_thread *thread, size_t directory_length,
                                                    const char *path)
{
    size_t length = strlen(path);
    if (directory_length + length + 3 > NAME_CAPACITY)
        return nullptr;
    char *end = thread->path + directory_length;
    if (*path != '/')
        *end++ = '/';
    end = mempcpy(end, path, length);
    end[0] = end[1] = '\0';
    uint64_t key;
    return find_file(thread, thread->path, end + 2 - thread->path, false, &key);
}

struct recorder_file *file_intern_by_path(struct recorder_thread *thread, int directory_fd,
                                          const struct recorder_file *directory, const char *path)
{
    size_t length = *path == '/' ? 0 : copy_directory_path(thread, directory_fd, directory);
    if (length == 1)
        length = 0; // the root's slash is added with the next component
    // Fast path: most paths are already normalized, and the table contains only normalized paths.
    return find_unnormalized_path(thread, length, path) ?: intern_path(thread, path_append(thread->path, length, path));
}

struct recorder_file *file_replace_entry(struct recorder_thread *thread, const struct recorder_file *file)
{
    memcpy(thread->path, file->entry->strings, file->name_size);
    uint64_t key;
    find_file(thread, thread->path, file->name_size, false, &key);
    return add_file_or_roll_up(thread, file->name_size, false, key);
}

struct recorder_file *file_add_deleted_entry(struct recorder_thread *thread, struct recorder_file *file)
{
    if (file->entry->rolled_up || !strncmp(file->entry->strings, "/memfd:", strlen("/memfd:")))
        return file;
    struct recorder_file *deleted = file_replace_entry(thread, file);
    if (deleted && !deleted->entry->rolled_up) {
        deleted->entry->named_ns = -deleted->entry->named_ns;
        deleted->is_detached = true;
        deleted->unlink_version--; // so that the next use of the path gets another entry
    }
    return deleted;
}

// An equal inode number is not sufficient, because that of a deleted file is soon reused.
static bool is_unchanged_on_disk(const struct recorder_file *file)
{
    struct stat status;
    return file->inode && !RAW_SYSCALL(newfstatat, AT_FDCWD, file->entry->strings, &status, 0) &&
           status.st_ino == file->inode &&
           status.st_ctime < (spool->wall_ns + file->entry->named_ns) / 1000000000 - CTIME_MARGIN_S;
}

COLD static struct recorder_file *renew_stale_file(struct recorder_thread *thread, struct recorder_file *file)
{
    bool is_renamed = file->rename_version != get_rename_version(file);
    if (file->entry->rolled_up || (!file->is_detached && is_unchanged_on_disk(file))) {
        store_name_versions(file);
        return file;
    }
    if (!is_renamed && file->unlinked_entry_count == MAX_UNLINKED_ENTRIES) {
        store_name_versions(file);
        file->entry->named_ns = process_get_time_ns();
        file->kind = KIND_UNKNOWN;
        file->is_detached = false;
        return file;
    }
    struct recorder_file *renewed = file_replace_entry(thread, file);
    if (renewed)
        renewed->unlinked_entry_count = MIN(file->unlinked_entry_count + !is_renamed, MAX_UNLINKED_ENTRIES);
    return renewed;
}

struct recorder_file *file_revalidate_name(struct recorder_thread *thread, struct recorder_file *file)
{
    if (likely(!file || (file->rename_version == get_rename_version(file) &&
                         file->unlink_version == get_shared_state()->unlink_counts[file->name_slot])))
        return file;
    return renew_stale_file(thread, file);
}

// The entry of a path that has just been removed may have been added after the call.
static void detach_file(struct recorder_file *file, int64_t start_ns)
{
    file->entry->named_ns = MIN(file->entry->named_ns, start_ns);
    file->is_detached = true;
}

void file_record_unlink(struct recorder_file *file, int64_t start_ns)
{
    if (file->entry->rolled_up)
        return;
    detach_file(file, start_ns);
    file->entry->unlinked_ns = start_ns;
    __atomic_fetch_add(&get_shared_state()->unlink_counts[file->name_slot], 1, __ATOMIC_RELEASE);
}

void file_record_rename(struct recorder_thread *thread, struct recorder_file *old_file, struct recorder_file *new_file,
                        bool is_exchange, int64_t start_ns)
{
    struct spool_shared_state *shared = get_shared_state();
    struct stat status;
    if (is_exchange || RAW_SYSCALL(newfstatat, AT_FDCWD, new_file->entry->strings, &status, AT_SYMLINK_NOFOLLOW) ||
        !S_ISREG(status.st_mode))
        __atomic_fetch_add(&shared->directory_rename_count, 1, __ATOMIC_RELEASE);
    if (old_file->entry->rolled_up || new_file->entry->rolled_up)
        return;
    detach_file(old_file, start_ns);
    new_file->is_detached = true;
    __atomic_fetch_add(&shared->rename_counts[old_file->name_slot], 1, __ATOMIC_RELEASE);
    __atomic_fetch_add(&shared->rename_counts[new_file->name_slot], 1, __ATOMIC_RELEASE);
    struct name_change_entry *entry = log_begin_entry(&thread->log, ENTRY_NAME_CHANGE, sizeof *entry);
    if (!entry)
        return;
    *entry = (struct name_change_entry){entry->entry, old_file->number, new_file->number, is_exchange, start_ns};
    __atomic_fetch_or(&spool->flags, SPOOL_HAS_RENAMES, __ATOMIC_RELAXED);
    log_commit_entry(&thread->log, entry);
}

// Finds or adds the name in thread->path, for the same file as `origin` even if its path has been reused since.
static struct recorder_file *intern_derived_file(struct recorder_thread *thread, size_t size,
                                                 const struct recorder_file *origin)
{
    uint64_t key;
    bool rolled_up = origin->entry->rolled_up;
    struct recorder_file *file = find_file(thread, thread->path, size, rolled_up, &key);
    if (file && (rolled_up || (!file->is_detached && file->rename_version == origin->rename_version &&
                               file->unlink_version == origin->unlink_version &&
                               (!file->inode || !origin->inode || file->inode == origin->inode))))
        return file;
    if ((file = add_file_or_roll_up(thread, size, rolled_up, key)) && !file->entry->rolled_up) {
        file->entry->named_ns = origin->entry->named_ns;
        file->rename_version = origin->rename_version;
        file->unlink_version = origin->unlink_version;
        file->inode = origin->inode;
    }
    return file;
}

struct recorder_file *file_intern_dataset(struct recorder_thread *thread, const struct recorder_file *file,
                                          const char *name)
{
    bool rolled_up = file->entry->rolled_up;
    char *end = stpcpy(thread->path, file->entry->strings) + 1;
    size_t capacity = rolled_up ? 0 : thread->path + NAME_CAPACITY - end - 1;
    end = mempcpy(end, name, strnlen(name, capacity));
    *end++ = '\0';
    return intern_derived_file(thread, end - thread->path, file);
}

struct recorder_file *file_import_from_thread(struct recorder_thread *thread, const struct recorder_file *foreign)
{
    PRESERVE_ERRNO;
    memcpy(thread->path, foreign->entry->strings, foreign->name_size);
    struct recorder_file *file = intern_derived_file(thread, foreign->name_size, foreign);
    if (!file)
        return nullptr;
    if (!file->kind) {
        file->kind = foreign->kind;
        file->inode = foreign->inode;
        file->is_regular = foreign->is_regular;
        file->layout_size = foreign->layout_size;
        file->alignment = file->entry->alignment = foreign->alignment;
        file->entry->device = foreign->entry->device;
    }
    table_put_value(&thread->table, (uintptr_t)foreign, KEY_FOREIGN_FILE, file);
    return file;
}

void file_add_detail(struct recorder_thread *thread, const struct recorder_file *file, enum entry_type type,
                     const void *data, size_t size)
{
    struct detail_entry *entry = log_begin_entry(&thread->log, type, sizeof *entry + size);
    if (!entry)
        return;
    entry->file = file->number;
    memcpy(entry->data, data, size);
    log_commit_entry(&thread->log, entry);
}
