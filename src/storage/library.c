#include "storage/library.h"

#include "machine/rank_timeout.h"
#include "storage/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// MPI-IO parses a prefix that ends in a colon as a driver name, and Open MPI overflows a buffer on long paths.
static char *make_mpi_safe_path(const struct io_worker *worker)
{
    const char *path = worker->channel.path;
    const struct scratch *scratch = worker->job->files->target->scratch;
    if (!strchr(path, ':') && strlen(path) < 200)
        return xstrdup(path);
    return scratch ? xasprintf("/proc/self/fd/%d/%s", scratch->fd, basename(path))
                   : xasprintf("/proc/self/fd/%d", worker->channel.fd);
}

// No MPI-IO hint reliably disables readahead or caching, so this configures the library's own descriptors directly.
[[nodiscard]] static bool configure_library_descriptors(const struct io_channel *channel, struct error *err)
{
    bool scattered = channel->config->is_scattered, direct = channel->config->is_direct;
    struct stat worker_status, fd_status;
    if (!scattered && !direct)
        return true;
    DIR *stream = fstat(channel->fd, &worker_status) == 0 ? opendir("/proc/self/fd") : nullptr;
    bool direct_enabled = false;
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        int fd = (int)strtol(entry->d_name, nullptr, 10);
        if (fd == channel->fd || fstat(fd, &fd_status) != 0 || fd_status.st_dev != worker_status.st_dev ||
            fd_status.st_ino != worker_status.st_ino)
            continue;
        if (scattered)
            posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
        direct_enabled |= direct && fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_DIRECT) == 0;
    }
    if (stream)
        closedir(stream);
    return !direct || direct_enabled ||
           raise_usage_error(err, "cannot enable direct I/O on MPI-IO's file descriptors; use --cache cold");
}

// Applies the --sync policy to the library's implicit writes, such as metadata.
[[nodiscard]] static bool sync_library_writes(const struct io_worker *worker, struct error *err)
{
    const struct io_params *params = &worker->job->params;
    return !(worker->job->engine->capabilities & ENGINE_OWN_FORMAT) || params->op == OP_READ ||
           params->sync == SYNC_NONE || fdatasync(worker->channel.fd) == 0 || raise_error(err, "%m");
}

static bool should_create_file(const struct io_worker *worker)
{
    const struct io_job *job = worker->job;
    if (job->params.op != OP_WRITE || !job->preallocates)
        return job->params.writes == WRITES_APPEND;
    return fileset_get_valid_bytes(job->files, worker->global_index) == 0;
}

bool library_open_file(struct io_worker *worker, bool ready, struct error *err)
{
    const struct io_job *job = worker->job;
    struct io_channel *channel = &worker->channel;
    if (!group_reduce_status(job->group, ready, err))
        return false;
    AUTO_FREE char *path = make_mpi_safe_path(worker);
    channel->library_path = path;
    channel->is_new_file = should_create_file(worker);
    bool writes_fill_values = channel->is_new_file && job->params.fill > FILL_OFF;

    ranks_watch_operation("opening a file");
    uint64_t start_ns = clock_get_ns();
    worker->opened = job->engine->open(channel, err);
    bool ok = worker->opened && (!writes_fill_values || sync_library_writes(worker, err));
    worker->times.open += clock_get_seconds_since(start_ns);
    ranks_clear_timeout();
    channel->library_path = nullptr;

    ok = ok && configure_library_descriptors(channel, err);
    if (!ok)
        error_add_prefix(err, "cannot open %s", channel->path);
    if (!group_reduce_status(job->group, ok, err)) {
        // A collective close would deadlock if any rank failed to open the file.
        if (job->params.layout == LAYOUT_SHARED)
            worker->opened = group_reduce_min(job->group, worker->opened) > 0;
        return false;
    }
    if (job->params.cache == CACHE_COLD && job->engine->capabilities & ENGINE_OWN_FORMAT)
        job->files->target->operations->evict(channel->fd, false); // reading the metadata triggered readahead of data
    return true;
}

bool library_close_file(struct io_worker *worker, struct error *err)
{
    ranks_watch_operation("closing a file");
    bool ok = worker->job->engine->close(&worker->channel, err) && sync_library_writes(worker, err);
    ranks_clear_timeout();
    return ok;
}
