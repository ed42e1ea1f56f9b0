// paced-image BACKING_FILE CONTROL_FILE MOUNT_POINT
// A FUSE file system with one file, "image", whose requests are delayed as CONTROL_FILE says.
// See with-paced-disk for the format. The file is parsed again whenever its mtime changes.
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct model {
    double read_mib_per_s, write_mib_per_s, latency_ms;
    double cache_mib, uncached_write_mib_per_s;
    double stall_period_s, stall_s;
    double start_time, written_mib;
} model = {1e5, 1e5};

static int backing_fd;
static const char *control_path;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static double get_time()
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void reload_model(double now)
{
    static struct timespec loaded_mtime;
    struct stat status;
    if (stat(control_path, &status) || !memcmp(&status.st_mtim, &loaded_mtime, sizeof loaded_mtime))
        return;
    struct model parsed = {.start_time = now};
    FILE *file = fopen(control_path, "r");
    if (!file)
        return;
    if (fscanf(file, "%lf %lf %lf %lf %lf %lf %lf", &parsed.read_mib_per_s, &parsed.write_mib_per_s, &parsed.latency_ms,
               &parsed.cache_mib, &parsed.uncached_write_mib_per_s, &parsed.stall_period_s, &parsed.stall_s) >= 2) {
        model = parsed;
        loaded_mtime = status.st_mtim;
    }
    fclose(file);
}

static void delay_request(size_t size, bool is_write)
{
    static double busy_until;
    pthread_mutex_lock(&mutex);
    double now = get_time(), mib = (double)size / 1048576;
    reload_model(now);
    double rate = is_write ? model.write_mib_per_s : model.read_mib_per_s;
    if (is_write && model.cache_mib && (model.written_mib += mib) > model.cache_mib)
        rate = model.uncached_write_mib_per_s;
    busy_until = fmax(busy_until, now - 0.02); // 20 ms of credit absorbs scheduling jitter
    if (model.stall_period_s) {
        double start = fmax(busy_until, now);
        double phase = fmod(start - model.start_time, model.stall_period_s);
        if (phase > model.stall_period_s - model.stall_s)
            busy_until = start + model.stall_period_s - phase;
    }
    busy_until += mib / rate;
    double end = fmax(busy_until, now) + model.latency_ms / 1e3;
    pthread_mutex_unlock(&mutex);
    struct timespec deadline = {(time_t)end, (long)((end - floor(end)) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr);
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *)
{
    *status = (struct stat){.st_mode = S_IFDIR | 0755};
    return !strcmp(path, "/") ? 0 : strcmp(path, "/image") ? -ENOENT : fstat(backing_fd, status);
}

static int open_image(const char *, struct fuse_file_info *info)
{
    info->direct_io = 1;
    return 0;
}

static int read_image(const char *, char *data, size_t size, off_t offset, struct fuse_file_info *)
{
    ssize_t count = pread(backing_fd, data, size, offset);
    int result = count < 0 ? -errno : (int)count;
    delay_request(size, false);
    return result;
}

static int write_image(const char *, const char *data, size_t size, off_t offset, struct fuse_file_info *)
{
    ssize_t count = pwrite(backing_fd, data, size, offset);
    int result = count < 0 ? -errno : (int)count;
    delay_request(size, true);
    return result;
}

int main(int argc, char **argv)
{
    if (argc != 4 || (backing_fd = open(argv[1], O_RDWR)) < 0) {
        fputs("usage: paced-image BACKING_FILE CONTROL_FILE MOUNT_POINT\n", stderr);
        return 2;
    }
    control_path = argv[2];
    struct fuse_operations operations = {
        .getattr = get_attributes, .open = open_image, .read = read_image, .write = write_image};
    return fuse_main(3, ((char *[]){argv[0], "-f", argv[3]}), &operations, nullptr);
}
