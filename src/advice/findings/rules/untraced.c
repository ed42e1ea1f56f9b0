// Rules for I/O that appears only in the kernel's per-process counters, not in recorded calls.
#include "advice/findings/rules.h"

constexpr int MIN_FAULT_COUNT = 32;
constexpr int MIN_UNEXPLAINED_BYTES = MIB;

// Returns the time that the process spent neither on a CPU nor in a recorded call.
static double compute_unaccounted_seconds(const struct access_analysis *analysis, uint32_t process_index)
{
    const struct profile_process *process = &analysis->profile->processes[process_index];
    uint32_t timeline = timelines_get_worker_index(&analysis->timelines, process_index, 0);
    double seconds = counter_convert_to_seconds(process->end_ns) - counter_convert_to_seconds(process->start_ns) -
                     counter_convert_to_seconds(process->cpu_ns);
    for_each_stream(analysis, stream) {
        const struct timeline_load *timeline_load = stream_find_timeline_load(stream, timeline);
        seconds -= timeline_load && !stream_is_nested(stream) ? timeline_load->load.seconds : 0;
    }
    return fmax(0, seconds);
}

// Shared memory is mapped like a file, but never waits for storage.
static bool is_data_path(const char *path)
{
    return !profile_is_system_path(path) && !path_is_python_module(path) && !strstr(path, "/dev/shm/") &&
           !strstr(basename(path), ".so");
}

static bool is_large_mapping(const struct call_stream *stream, const void *)
{
    return stream->call == CALL_MAP && file_group_get_counter(stream->group, COUNTER_BYTES_MAPPED) >= MIB &&
           is_data_path(stream->file_scope.file->path);
}

// Executables are paged in too, but by no call of the program's.
static bool is_fault_on_data(const struct profile_sample *sample, const void *analysis)
{
    const struct file_group *group = sample_get_file_group(analysis, sample);
    return sample_get_category(sample) == TIME_PAGE_FAULT && group &&
           file_group_get_counter(group, COUNTER_BYTES_MAPPED) > 0 && is_data_path(sample->path);
}

// Without samples, the cost is the unaccounted time. That may include sleep, so it is capped at the time that a slow
// disk would need for the faults.
static bool check_mmap_faults(const struct call_stream *, struct finding *finding)
{
    const double max_fault_seconds = 0.01, min_disk_bandwidth = 20 * MIB, max_bytes_per_fault = 4 * MIB;
    const struct access_analysis *analysis = finding->analysis;
    bool is_sampled = analysis->profile->sample_count;
    rule_attach_calls(finding, is_large_mapping, nullptr);
    if (is_sampled ? !rule_attribute_samples(finding, is_fault_on_data, analysis) : !finding->dominant_stream)
        return false;
    uint32_t process_index = is_sampled ? finding->samples.dominant->process : finding->calls.slowest.process;
    const struct profile_process *process = &analysis->profile->processes[process_index];
    double fault_count = (double)process->major_faults;
    double bytes = fmin((double)process->device_bytes[DIRECTION_READ], analysis->cache_miss_bytes);
    if (is_sampled) // a network file system reads from no device
        bytes = fmax(bytes, fault_count * PAGE_BYTES);
    if (fault_count < MIN_FAULT_COUNT || bytes < fault_count * KIB || bytes > fault_count * max_bytes_per_fault)
        return false;
    if (!is_sampled) {
        finding->seconds = fmin(compute_unaccounted_seconds(analysis, process_index),
                                fault_count * max_fault_seconds + bytes / min_disk_bandwidth);
        finding->end = counter_convert_to_seconds(process->end_ns);
        finding->program = analysis->programs[process_index];
    }
    finding->page_faults = (struct io_load){fault_count, bytes, finding->seconds};
    finding->evidence = text_intern_format("%s page faults waited for storage, and fetched %s each.",
                                           format_count(fault_count).text, format_bytes(bytes / fault_count).text);
    finding->fix = finding->program.language == LANGUAGE_PYTHON
                       ? "If the run uses much of the file, read it whole (numpy.load without mmap_mode); otherwise "
                         "prefetch the parts that it needs with madvise(mmap.MADV_WILLNEED, start, length)."
                       : "Prefetch what is needed, with MAP_POPULATE, madvise(MADV_WILLNEED) or large reads.";
    return true;
}

// A page fault with readahead is replayed as one read of the mean fetched size.
[[nodiscard]] static bool design_mmap_prefetch(struct whatif_experiment *experiment, struct error *)
{
    const struct io_load *faults = &experiment->finding->page_faults;
    int64_t size = MAX(llround(io_load_get_mean_size(faults) / PAGE_BYTES), 1) * PAGE_BYTES;
    struct replay_pattern recorded = {.worker_count = 1,
                                      .request_count = faults->call_count,
                                      .size = size,
                                      .op = OP_READ,
                                      .api = size == PAGE_BYTES ? API_MMAP : API_POSIX,
                                      .order = PATTERN_RANDOM,
                                      .layout = LAYOUT_PRIVATE,
                                      .cache = CACHE_COLD,
                                      .sync = SYNC_NONE};
    struct replay_pattern fixed = experiment_make_sequential_pattern(recorded);
    fixed.api = API_POSIX;
    variant_add_pattern(&experiment->recorded, recorded);
    variant_add_pattern(&experiment->fixed, fixed);
    experiment->recorded_seconds = faults->seconds;
    experiment->change = "the same bytes prefetched sequentially";
    experiment->code_snippet = "madvise(map, size, MADV_WILLNEED);";
    return true;
}

// The samples of a static or Go program name its files, and what remains of its bytes went to sockets and pipes.
static bool has_sampled_files(const struct profile *profile)
{
    for (size_t i = 0; i < profile->file_count; i++)
        if (profile->files[i].is_sampled && !profile->files[i].is_system)
            return true;
    return false;
}

static bool check_unexplained_io(const struct call_stream *, struct finding *finding)
{
    const struct access_analysis *analysis = finding->analysis;
    const double cache_bandwidth = GIB, min_disk_bandwidth = 20 * MIB;
    const struct profile *profile = analysis->profile;
    double total_bytes = 0, max_bytes = 0, recorded_bytes = 0;
    uint32_t process_index = 0;
    for (uint32_t i = 0; i < profile->process_count; i++) {
        const int64_t *unexplained = profile->processes[i].unexplained_bytes;
        double bytes = (double)counter_add_or_zero(unexplained[DIRECTION_READ], unexplained[DIRECTION_WRITE]);
        total_bytes += bytes;
        process_index = bytes > max_bytes ? i : process_index;
        max_bytes = fmax(max_bytes, bytes);
    }
    for_each_stream(analysis, stream)
        recorded_bytes +=
            layer_is_kernel_level(stream->layer) && stream_transfers_data(stream) ? stream->load.bytes : 0;
    if (total_bytes < fmax(MIN_UNEXPLAINED_BYTES, recorded_bytes / 10) || has_sampled_files(profile))
        return false;
    const struct profile_process *process = &profile->processes[process_index];
    finding->start = counter_convert_to_seconds(process->start_ns);
    bool ended = !process->unfinished && process->end_ns > process->start_ns;
    finding->end = fmax(finding->start, ended ? counter_convert_to_seconds(process->end_ns) : analysis->run_seconds);
    finding->seconds = fmin(CLAMP(compute_unaccounted_seconds(analysis, process_index), max_bytes / cache_bandwidth,
                                  max_bytes / min_disk_bandwidth),
                            analysis->run_seconds);
    finding->evidence = text_intern_format("The kernel counted %s that no recorded call explains, as from a static or "
                                           "Go program; the time is an estimate.",
                                           format_bytes(total_bytes).text);
    finding->fix = "Follow it with strace -f; a static program that is not in Go can instead be linked dynamically and "
                   "profiled again.";
    return true;
}

const struct finding_rule mmap_faults_rule = {"mmap-faults", check_mmap_faults, design_mmap_prefetch,
                                              .replays_without_transfers = true, .untraced = true};
const struct finding_rule unexplained_io_rule = {"unexplained-io", check_unexplained_io, .untraced = true};
