#include "measure/timeout_record.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "machine/watchdog.h"
#include "measure/point.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr char END_PREFIX[] = "{\"type\":\"end\"";

pthread_mutex_t record_output_lock = PTHREAD_MUTEX_INITIALIZER;
static struct point *current_point;
static struct {
    const char *path, *run_id;
    int rank;
    bool prints_json;
} destination;

// Opens the results file if it is this run's, and sets *has_ended if another rank has already ended it. The file stays
// locked until this process exits, so that a second rank cannot end the job while the first is writing.
static FILE *open_results_file(bool *has_ended)
{
    struct stat status;
    if (!destination.path || stat(destination.path, &status) != 0)
        return nullptr;
    if (!S_ISREG(status.st_mode))
        return destination.rank == 0 ? fopen(destination.path, "ae") : nullptr;
    FILE *file = fopen(destination.path, "a+e");
    // NFS makes this lock conflict with the session's flock(), so it may never be granted.
    for (int i = 0; file && i < 50 && fcntl(fileno(file), F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0; i++)
        clock_sleep_seconds(0.02);
    AUTO_FREE char *line = nullptr;
    size_t capacity = 0;
    bool is_own = file && getline(&line, &capacity, file) > 0 && strstr(line, destination.run_id);
    while (is_own && getline(&line, &capacity, file) > 0)
        *has_ended = !strncmp(line, END_PREFIX, strlen(END_PREFIX));
    if (file && !is_own) // NOLINT(*unix.Malloc): AUTO_FREE frees the line
        fclose(file);
    return is_own ? file : nullptr;
}

// Ranks without a common file cannot tell which of them is first, so they take turns: the abort of one ends the rest.
static bool wait_for_turn()
{
    bool was_interrupted = interrupt_get_signal();
    clock_sleep_seconds(destination.rank == 0 ? 0 : 1 + (destination.rank - 1) % 3);
    return was_interrupted || !interrupt_get_signal();
}

static void write_timeout_records(const struct error *err)
{
    struct timespec deadline = {time(nullptr) + 2};
    if (pthread_mutex_timedlock(&record_output_lock, &deadline) != 0)
        return;
    struct record end = {.type = RECORD_END, .status = STATUS_FAILED, .reason = current_point ? nullptr : err->message};
    if (current_point)
        point_set_unmeasured(current_point, STATUS_FAILED, err->message);
    AUTO_FREE char *lines = current_point ? record_serialize_line(&current_point->record) : nullptr;
    AUTO_FREE char *end_line = record_serialize_line(&end);
    text_append(&lines, "\n", "%s\n", end_line);

    bool has_ended = false;
    FILE *file = open_results_file(&has_ended);
    if (file && !has_ended)
        dprintf(fileno(file), "%s", lines);
    if (destination.prints_json && !has_ended && (file || wait_for_turn()))
        dprintf(STDOUT_FILENO, "%s", lines); // NOLINT(*unix.Stream): `file` stays open, to keep its lock
}

void timeout_record_enable(const struct group *world, const char *path, const char *run_id, bool prints_json)
{
    AUTO_FREE char *real_path = path ? realpath(path, nullptr) : nullptr;
    destination.path = group_broadcast_string(world, real_path, 0);
    destination.run_id = group_broadcast_string(world, run_id ?: "", 0);
    destination.rank = world->rank;
    destination.prints_json = group_reduce_max(world, prints_json) > 0;
    watchdog_set_expiry_handler(write_timeout_records);
}

void timeout_record_set_point(const struct point *point, const struct record *labels)
{
    struct point *copy = point ? RECORD_COPY(point) : nullptr;
    if (copy)
        schema_merge_object(&record_schema, copy, labels);
    pthread_mutex_lock(&record_output_lock);
    record_free(current_point);
    current_point = copy;
    pthread_mutex_unlock(&record_output_lock);
}
