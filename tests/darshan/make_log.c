// make-darshan-log FILE [OPTION=VALUE...]: writes the log of a synthetic job, whose counters are determined by the
// options. Each rank makes `calls` requests of `size` bytes, 1 us each, to each file.
#include "base/memory.h"
#include "base/settings.h"
#include "profile/darshan/export.h"

#include <string.h>

struct synthetic_job {
    int64_t ranks, files, calls, size, threads, job, uid, start;
    const char *path, *command;
    int op;
    double open;
    bool raw, trace, capped, parallel;
};

#define FIELD(name, type) #name, OPTION_##type, offsetof(struct synthetic_job, name), ""

static const struct option_spec options[] = {
    {FIELD(ranks, COUNT), .default_text = "2"},
    {FIELD(files, COUNT), .default_text = "1"},
    {FIELD(calls, COUNT), .default_text = "10"},
    {FIELD(size, COUNT), .default_text = "4096"},
    {FIELD(threads, COUNT), .default_text = "1"},
    {FIELD(job, COUNT), .default_text = "77"},
    {FIELD(uid, COUNT), .default_text = "1000"},
    {FIELD(start, COUNT), .default_text = "1700000000"},
    {FIELD(path, TEXT), .default_text = "/scratch/out"},
    {FIELD(command, TEXT), .default_text = "./app -n 4"},
    {FIELD(op, CHOICE), .default_text = "write", .choices = CHOICES("read", "write")},
    {FIELD(open, SECONDS), .default_text = "0"},
    {FIELD(raw, FLAG)},
    {FIELD(trace, FLAG)},
    {FIELD(capped, FLAG)},
    {FIELD(parallel, FLAG)}, // adds the layers above POSIX, and Lustre striping
    {},
};

constexpr int CALL_NS = 1000;
constexpr int PERIOD_NS = 100000;

[[nodiscard]] static bool visit_synthetic_trace(void *state, trace_visitor *visitor, void *context, struct error *)
{
    const struct synthetic_job *spec = state;
    for (int64_t call = 0; call < spec->calls; call++)
        for (uint32_t file = 0; file < spec->files; file++)
            for (uint32_t rank = 0; rank < spec->ranks; rank++) {
                struct profile_operation operation = {
                    rank,
                    call % spec->threads,
                    file,
                    NO_INDEX,
                    LAYER_POSIX,
                    spec->op,
                    .start_ns = (call + 1) * PERIOD_NS,
                    .end_ns = (call + 1) * PERIOD_NS + CALL_NS,
                    .offset = (rank * spec->calls + call) * spec->size,
                    .size = spec->size,
                };
                visitor(&operation, 1, context);
                operation.layer = LAYER_MPIIO;
                visitor(&operation, spec->parallel, context);
            }
    return true;
}

static void add_file_records(struct profile *profile, const struct synthetic_job *spec, uint32_t file, uint32_t rank)
{
    struct profile_counters counters = {};
    counters.values[COUNTER_OPENS] = 1;
    counters.values[COUNTER_META_NS] = (int64_t)(spec->open * NS_PER_S);
    counters.values[COUNTER_READS + spec->op] = spec->calls;
    counters.values[COUNTER_BYTES_READ + spec->op] = spec->calls * spec->size;
    counters.values[COUNTER_READ_NS + spec->op] = spec->calls * CALL_NS;
    counters.values[COUNTER_FIRST_READ_NS + spec->op] = PERIOD_NS;
    counters.values[COUNTER_LAST_READ_NS + spec->op] = spec->calls * PERIOD_NS + CALL_NS;
    struct profile_bin bins[] = {{BIN_READ_SIZE + spec->op, spec->size, spec->size, spec->calls},
                                 {BIN_COMMON_SIZE, spec->size, spec->size, spec->calls}};
    enum profile_layer top_layer = spec->parallel ? LAYER_PNETCDF : LAYER_POSIX;
    for (enum profile_layer layer = 0; layer <= top_layer; layer++) {
        struct profile_record record = {file, rank, .layer = layer, .bin_count = COUNT_OF(bins), .bins = bins};
        record.object = layer >= LAYER_HDF5 ? "/grid:x" : nullptr;
        profile_add_record(profile, record, &counters);
        if (record.object)
            profile_add_record(profile, (struct profile_record){file, rank, .layer = layer},
                               &(struct profile_counters){.values[COUNTER_OPENS] = 1});
    }
}

static struct profile *make_profile(struct synthetic_job *spec)
{
    static const int64_t targets[] = {5, 9};
    static const struct profile_striping striping = {8192, COUNT_OF(targets), targets};
    struct profile *profile = profile_create("");
    profile->command = spec->command;
    profile->job_id = spec->job;
    profile->uid = spec->uid;
    profile->start_time.tv_sec = spec->start;
    profile->run_ns = (spec->calls + 1) * PERIOD_NS + 1000000000;
    profile->incomplete = spec->capped;
    if (spec->trace)
        profile->trace = (struct trace_source){spec, visit_synthetic_trace};
    profile_add_mount(profile, "/scratch", "lustre");
    for (uint32_t rank = 0; rank < spec->ranks; rank++) {
        profile_add_process(profile, rank)->host = "node1";
        *APPEND(profile->timeline, profile->timeline_count) = (struct profile_activity){
            rank, .call = spec->op, .end_ns = profile->run_ns, .bytes = spec->files * spec->calls * spec->size};
    }
    for (uint32_t file = 0; file < spec->files; file++) {
        AUTO_FREE char *path = xasprintf("%s%.0u", spec->path, file);
        profile_add_file(profile, path);
        profile->files[file].striping = spec->parallel ? &striping : nullptr;
        for (uint32_t rank = 0; rank < spec->ranks; rank++)
            add_file_records(profile, spec, file, rank);
    }
    profile_finalize_records(profile);
    return profile;
}

int main(int argc, char **argv)
{
    struct error err;
    struct synthetic_job spec = {};
    struct settings *settings = settings_create(OPTION_TABLES(options));
    for (int i = 2; i < argc; i++) {
        char *value = argv[i], *name = strsep(&value, "=");
        if (!settings_set_option(settings, name, value ?: "yes", &err))
            return error_print(&err);
    }
    settings_fill_struct(settings, options, &spec);
    struct profile *profile = make_profile(&spec);
    FILE *log = darshan_export_profile(profile, spec.raw ? DARSHAN_RAW : DARSHAN_ZLIB, &err);
    FILE *out = log ? fopen(argv[1], "we") : nullptr;
    if (!out)
        return EXIT_FAILED;
    for (int byte; (byte = getc_unlocked(log)) != EOF;)
        putc_unlocked(byte, out);
    profile_free(profile);
    settings_free(settings);
    return fclose(log) | fclose(out);
}
