#include "storage/meta_tree.h"

#include "base/interrupt.h"
#include "base/memory.h"
#include "machine/page_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const meta_op_names[] = {"create", "stat", "read", "list", "rename", "remove", "miss", nullptr};

// The open directory that contains the files of worker `worker_index`.
struct worker_directory {
    int worker_index, fd;
    char name[24];
};

struct [[gnu::aligned(CACHE_LINE_SIZE)]] meta_worker {
    struct worker_directory created, accessed; // for create, and for all other operations
    char *data;
    bool populated;       // the tree contains all its files; equal on every worker
    char name_prefix;     // first character of every file name; rename toggles it
    int64_t next_file;    // index within this pass
    int64_t first_number; // of the files' names, which are never reused, since a client may have cached them
    DIR *listing;
};

// "f.WORKER.INDEX", in hexadecimal. Formatted without printf, which would add 10% to a cached stat.
struct meta_file_name {
    char text[32];
};

static struct meta_file_name format_file_name(const struct meta_worker *worker, int worker_index, int64_t file_index)
{
    struct meta_file_name name = {{worker->name_prefix, '.', [8] = '.'}};
    for (int digit = 0; digit < 6; digit++)
        name.text[7 - digit] = "0123456789abcdef"[worker_index >> 4 * digit & 15];
    for (int digit = 0; digit < 8; digit++)
        name.text[16 - digit] = "0123456789abcdef"[(worker->first_number + file_index) >> 4 * digit & 15];
    return name;
}

static char toggle_name_prefix(char prefix)
{
    return prefix == 'f' ? 'g' : 'f';
}

[[nodiscard]] static bool close_preserving_errno(int fd, bool ok)
{
    int saved_errno = errno;
    bool closed = close(fd) == 0;
    if (!ok)
        errno = saved_errno;
    return ok && closed;
}

[[nodiscard]] static bool read_or_write_all(int fd, char *data, int64_t size, bool writing)
{
    for (ssize_t transferred; size > 0; data += transferred, size -= transferred) {
        errno = ENODATA; // reported if the call returns 0
        transferred = writing ? write(fd, data, size) : read(fd, data, size);
        if (transferred <= 0)
            return false;
    }
    return true;
}

// A worker's files share one key; each contains a different range of the pattern.
static uint64_t get_pattern_key(const struct meta_tree *tree, const struct worker_directory *directory)
{
    return pattern_derive_key(tree->run_id, 0, directory->worker_index);
}

[[nodiscard]] static bool create_file(const struct meta_tree *tree, struct meta_worker *worker, const char *name,
                                      bool sync)
{
    pattern_fill_buffer(get_pattern_key(tree, &worker->created), worker->next_file * tree->params.size, worker->data,
                        tree->params.size);
    int fd = openat(worker->created.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && close_preserving_errno(fd, read_or_write_all(fd, worker->data, tree->params.size, true) &&
                                                     (!sync || fsync(fd) == 0));
}

[[nodiscard]] static bool read_file(const struct meta_tree *tree, struct meta_worker *worker, const char *name)
{
    int fd = openat(worker->accessed.fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && close_preserving_errno(fd, read_or_write_all(fd, worker->data, tree->params.size, false));
}

// Where a directory's fsync is dropped, syncing a later change to a file commits the server's journal instead. After a
// creation, the new file's own sync has done that.
[[nodiscard]] static bool sync_directory(const struct meta_tree *tree, const struct worker_directory *directory,
                                         enum meta_op op)
{
    if (!tree->target->drops_directory_sync || tree->target->drops_sync || op == META_CREATE)
        return fsync(directory->fd) == 0;
    int fd = openat(directory->fd, ".commit", O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd >= 0 && close_preserving_errno(fd, fsync(fd) == 0);
}

// Only opening a directory makes a network file system revalidate its cached entries.
[[nodiscard]] static bool open_listing(struct meta_worker *worker)
{
    if (worker->listing)
        closedir(worker->listing);
    int fd = openat(worker->accessed.fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    worker->listing = fd < 0 ? nullptr : fdopendir(fd);
    return worker->listing;
}

[[nodiscard]] static bool read_next_entry(struct meta_worker *worker)
{
    if (worker->next_file == 0 && !open_listing(worker))
        return false;
    const struct dirent *entry;
    do {
        errno = ENOENT; // reported if the listing ends before the last file
        entry = readdir(worker->listing);
    } while (entry && entry->d_name[0] == '.');
    return entry;
}

// Applies `op` to the file at worker->next_file, and increments that index.
[[nodiscard]] static bool operate_on_next_file(const struct meta_tree *tree, struct meta_worker *worker,
                                               enum meta_op op, bool sync, struct error *err)
{
    const struct worker_directory *directory = op == META_CREATE ? &worker->created : &worker->accessed;
    struct meta_file_name name = op == META_LIST ? (struct meta_file_name){""}
                                                 : format_file_name(worker, directory->worker_index, worker->next_file);
    struct stat status;
    bool ok;
    switch (op) {
    case META_CREATE:
        ok = create_file(tree, worker, name.text, sync);
        break;
    case META_STAT:
        ok = fstatat(directory->fd, name.text, &status, AT_SYMLINK_NOFOLLOW) == 0;
        break;
    case META_MISS:
        name.text[0] = toggle_name_prefix(worker->name_prefix);
        ok = fstatat(directory->fd, name.text, &status, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT;
        break;
    case META_READ:
        ok = read_file(tree, worker, name.text);
        break;
    case META_LIST:
        ok = read_next_entry(worker);
        break;
    case META_RENAME:
        struct meta_file_name new_name = name;
        new_name.text[0] = toggle_name_prefix(worker->name_prefix);
        ok = renameat(directory->fd, name.text, directory->fd, new_name.text) == 0;
        break;
    default:
        ok = unlinkat(directory->fd, name.text, 0) == 0;
    }
    if (!ok || (sync && tree->params.directory_sync != DIRECTORY_SYNC_OFF && !sync_directory(tree, directory, op)))
        return raise_error(err, "cannot %s %s/%s/%s: %m", meta_op_names[op], tree->scratch->path, directory->name,
                           name.text);

    uint64_t start = worker->next_file++ * tree->params.size, mismatch_offset;
    if (op == META_READ && !pattern_verify_buffer(tree->params.measure.verify, get_pattern_key(tree, directory), start,
                                                  worker->data, tree->params.size, &mismatch_offset))
        return raise_error(
            err, "data mismatch in %s/%s/%s at byte offset %" PRIu64 ": the data read differs from the data written",
            tree->scratch->path, directory->name, name.text, mismatch_offset - start);
    return true;
}

[[nodiscard]] static bool sync_filesystem(const struct meta_tree *tree, struct error *err)
{
    return syncfs(tree->scratch->fd) == 0 || raise_error(err, "cannot sync %s: %m", tree->scratch->path);
}

// Commits `op` on the files from `first_file` up to worker->next_file.
[[nodiscard]] static bool sync_changes(const struct meta_tree *tree, const struct meta_worker *worker, enum meta_op op,
                                       int64_t first_file, struct error *err)
{
    if (!sync_filesystem(tree, err))
        return false;
    if (mount_supports_syncfs(tree->target->mount) || tree->target->drops_sync)
        return true;
    const struct worker_directory *directory = op == META_CREATE ? &worker->created : &worker->accessed;
    for (int64_t i = first_file; op == META_CREATE && i < worker->next_file && !interrupt_get_signal(); i++) {
        struct meta_file_name name = format_file_name(worker, directory->worker_index, i);
        int fd = openat(directory->fd, name.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 || !close_preserving_errno(fd, fsync(fd) == 0))
            return raise_error(err, "cannot sync %s/%s/%s: %m", tree->scratch->path, directory->name, name.text);
    }
    // EINVAL: the file system has no sync for directories.
    return sync_directory(tree, directory, op) || errno == EINVAL ||
           raise_error(err, "cannot sync %s/%s: %m", tree->scratch->path, directory->name);
}

[[nodiscard]] static bool run_meta_sample(void *context, int index, struct meter *meter, struct error *err)
{
    const struct meta_tree *tree = context;
    struct meta_worker *worker = &tree->workers[index];
    enum meta_op op = tree->params.op;
    bool lists_all = op == META_LIST && tree->params.layout == LAYOUT_SHARED;
    int64_t operation_count = tree->params.files * (lists_all ? tree->group->size * tree->params.threads : 1);
    uint64_t bytes = op == META_CREATE || op == META_READ ? tree->params.size : 0;
    int64_t first_file = worker->next_file;

    for (uint64_t now = clock_get_fast_ns();
         worker->next_file < operation_count && meter_should_continue(meter, now);) {
        uint64_t before = now;
        if (!operate_on_next_file(tree, worker, op, tree->params.sync == SYNC_EACH, err))
            return false;
        now = clock_get_fast_ns();
        meter_record_op(meter, bytes, now - before);
    }
    meter->pass_finished = worker->next_file == operation_count;
    uint64_t sync_start_ns = clock_get_fast_ns();
    bool ok =
        tree->params.sync != SYNC_END || interrupt_get_signal() || sync_changes(tree, worker, op, first_file, err);
    meter_record_stall(meter, meter->latency.max);
    if (tree->params.sync == SYNC_END)
        meter_record_stall(meter, clock_get_fast_ns() - sync_start_ns);
    return ok;
}

// Untimed. Applies `op` to the files in [worker->next_file, end).
[[nodiscard]] static bool operate_on_files_until(const struct meta_tree *tree, struct meta_worker *worker,
                                                 enum meta_op op, int64_t end, struct error *err)
{
    while (worker->next_file < end)
        if (!interrupt_check_signal(err) || !operate_on_next_file(tree, worker, op, false, err))
            return false;
    return true;
}

[[nodiscard]] static bool evict_files(const struct meta_tree *tree, const struct meta_worker *worker, struct error *err)
{
    if (!sync_filesystem(tree, err))
        return false;
    for (int64_t i = 0; i < tree->params.files; i++) {
        int fd = openat(worker->accessed.fd, format_file_name(worker, worker->accessed.worker_index, i).text,
                        O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0) { // the file may not exist yet if a rank on another host creates it
            page_cache_evict_file(fd);
            close(fd);
        }
    }
    return true;
}

bool meta_tree_renews_files(const struct meta_tree *tree)
{
    return tree->params.sync == SYNC_UNSET && tree->params.cache != META_WARM &&
           tree->accessed_rank != tree->group->rank;
}

[[nodiscard]] static bool begin_meta_pass(void *context, int index, struct error *err)
{
    const struct meta_tree *tree = context;
    struct meta_worker *worker = &tree->workers[index];
    bool creates = tree->params.op == META_CREATE;
    bool renews_files = meta_tree_renews_files(tree);
    if (worker->populated && (creates || renews_files)) {
        worker->next_file = 0;
        if (!operate_on_files_until(tree, worker, META_REMOVE, tree->params.files, err))
            return false;
        worker->populated = false;
        worker->first_number += tree->params.files;
    }
    worker->next_file = 0;
    if (!creates && !worker->populated && !operate_on_files_until(tree, worker, META_CREATE, tree->params.files, err))
        return false;
    worker->populated = !creates;
    worker->next_file = 0;
    if (renews_files) // eviction would look the files up
        return sync_filesystem(tree, err);
    if (tree->params.cache == META_COLD)
        return evict_files(tree, worker, err);
    // Sync now, so that the timed sync covers only this pass.
    return tree->params.sync == SYNC_UNSET || tree->params.sync == SYNC_NONE || sync_filesystem(tree, err);
}

// Removes created files, and completes a rename or remove pass that a time limit ended, so that all files are in the
// same state again.
[[nodiscard]] static bool end_meta_pass(void *context, int index, struct error *err)
{
    const struct meta_tree *tree = context;
    struct meta_worker *worker = &tree->workers[index];
    enum meta_op op = tree->params.op;
    if (op == META_CREATE) {
        while (worker->next_file > 0 && !interrupt_get_signal())
            unlinkat(worker->created.fd,
                     format_file_name(worker, worker->created.worker_index, --worker->next_file).text, 0);
    } else if (op == META_RENAME || op == META_REMOVE) {
        if (!operate_on_files_until(tree, worker, op, tree->params.files, err))
            return false;
        worker->populated = op == META_RENAME;
        worker->name_prefix = toggle_name_prefix(worker->name_prefix);
    }
    if (!worker->populated)
        worker->first_number += tree->params.files;
    return true;
}

bool meta_tree_measure_operation(struct meta_tree *tree, struct stopping_rule rule, struct trial *trial,
                                 struct error *err)
{
    struct workload workload = {
        .context = tree,
        .pool = tree->pool,
        .group = tree->group,
        .begin_pass = begin_meta_pass,
        .run_sample = run_meta_sample,
        .end_pass = end_meta_pass,
        .detects_rate_fall = true,
    };
    return trial_run(&workload, 1, rule, trial, err);
}

[[nodiscard]] static bool open_worker_directory(const struct meta_tree *tree, struct worker_directory *directory,
                                                int worker_index, struct error *err)
{
    directory->worker_index = worker_index;
    if (tree->params.layout == LAYOUT_SHARED)
        snprintf(directory->name, sizeof directory->name, "shared");
    else
        snprintf(directory->name, sizeof directory->name, "private.%d", worker_index);
    if (mkdirat(tree->scratch->fd, directory->name, 0700) == 0 || errno == EEXIST)
        directory->fd = openat(tree->scratch->fd, directory->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return directory->fd >= 0 || raise_error(err, "cannot create %s/%s: %m", tree->scratch->path, directory->name);
}

bool meta_tree_create_directories(struct meta_tree *tree, struct error *err)
{
    int thread_count = (int)tree->params.threads;
    bool ok = true;
    tree->workers = xcalloc_cache_aligned(thread_count, sizeof *tree->workers);
    for (int i = 0; i < thread_count; i++) {
        struct meta_worker *worker = &tree->workers[i];
        *worker = (struct meta_worker){
            .created.fd = -1, .accessed.fd = -1, .data = xcalloc(1, tree->params.size), .name_prefix = 'f'};
        ok = ok && open_worker_directory(tree, &worker->created, tree->group->rank * thread_count + i, err) &&
             open_worker_directory(tree, &worker->accessed, tree->accessed_rank * thread_count + i, err);
    }
    return group_reduce_status(tree->group, ok, err);
}

[[nodiscard]] static bool clean_up_worker(void *context, int index, struct error *)
{
    const struct meta_tree *tree = context;
    struct meta_worker *worker = &tree->workers[index];
    if (worker->listing)
        closedir(worker->listing);
    if (worker->accessed.fd >= 0)
        close(worker->accessed.fd);
    if (worker->created.fd >= 0)
        close(worker->created.fd);
    if (tree->params.layout == LAYOUT_PRIVATE || (index == 0 && tree->scratch->marker_fd >= 0))
        scratch_remove_tree(tree->scratch->fd, worker->created.name);
    free(worker->data);
    return true;
}

void meta_tree_remove_directories(struct meta_tree *tree)
{
    (void)thread_pool_run_task(tree->pool, clean_up_worker, tree, IGNORE_ERROR); // cannot fail
    free(tree->workers);
    group_wait_at_barrier(tree->group);
}
