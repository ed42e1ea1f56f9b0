#include "compat/gdsio_config.h"

#include "base/text.h"
#include "base/units.h"
#include "compat/gdsio_job_file.h"

#include <getopt.h>
#include <string.h>

static const struct option_spec backend_option = {"backend", OPTION_CHOICE, offsetof(struct gdsio_config, backend),
                                                  .choices = backend_names};

static const option_table option_tables[] = {gdsio_job_options, gdsio_run_options};

static void print_help()
{
    puts("Usage: iohop gdsio FLAG...\n  or:  iohop gdsio JOB-FILE\n"
         "Measure storage-to-GPU throughput with gdsio's flags and job files, and print its result line.\n");
    for (size_t i = 0; i < COUNT_OF(option_tables); i++) {
        for (const struct option_spec *option = option_tables[i]; option->name; option++) {
            AUTO_FREE char *value = option_format_placeholder(option);
            if (option->help)
                printf("  -%c %-12s %s\n", option->short_name, value ?: "", option->help);
        }
    }
    puts("  --backend NAME  cuda, hip, opencl or host, for -x 2 to 4\n"
         "  --force         Overwrite a file that no benchmark created");
    exit(EXIT_OK);
}

// Returns the table's zeroed terminator if no option has `letter`.
static const struct option_spec *find_option_by_letter(option_table table, int letter)
{
    while (table->name && table->short_name != letter)
        table++;
    return table;
}

// -d, -n and -w apply to the most recent job, or to all jobs if they precede the first. -s and -o apply to all jobs.
[[nodiscard]] static bool apply_flag(struct gdsio_config *config, int letter, const char *text, struct error *err)
{
    const struct option_spec *option = find_option_by_letter(gdsio_job_options, letter);
    void *object = config;
    if (strchr("fDP", letter))
        object = gdsio_add_job(config);
    else if (option->name)
        object =
            config->job_count && strchr("dnw", letter) ? &config->jobs[config->job_count - 1] : &config->job_defaults;
    else
        option = find_option_by_letter(gdsio_run_options, letter);
    if (gdsio_set_option(option, text ?: "yes", object, err))
        return true;
    error_add_prefix(err, "-%c", letter);
    return false;
}

[[nodiscard]] static bool parse_flags(int argc, char **argv, struct gdsio_config *config, struct error *err)
{
    enum : int { BACKEND = 0x100, FORCE };
    static const struct option long_options[] = {{"backend", required_argument, nullptr, BACKEND},
                                                 {"force", no_argument, nullptr, FORCE},
                                                 {"help", no_argument, nullptr, 'h'},
                                                 {}};
    AUTO_FREE char *option_string = xstrdup(":h");
    for (size_t i = 0; i < COUNT_OF(option_tables); i++)
        for (const struct option_spec *option = option_tables[i]; option->name; option++)
            if (option->short_name)
                text_append(&option_string, "", "%c%s", option->short_name, option->type == OPTION_FLAG ? "" : ":");
    bool ok = true;
    for (int key; ok && (key = getopt_long(argc, argv, option_string, long_options, nullptr)) != -1;) {
        if (key == 'h')
            print_help();
        else if (key == ':')
            ok = raise_usage_error(err, "%s needs a value", argv[optind - 1]);
        else if (key == '?' && optopt > 0 && optopt < BACKEND)
            ok = raise_usage_error(err, "gdsio has no flag -%c; see 'iohop gdsio -h'", optopt);
        else if (key == '?')
            ok = raise_usage_error(err, "gdsio has no flag %s; see 'iohop gdsio -h'", argv[optind - 1]);
        else if (key == BACKEND)
            ok = gdsio_set_option(&backend_option, optarg, config, err);
        else if (key == FORCE)
            config->force = true;
        else
            ok = apply_flag(config, key, optarg, err);
    }
    return ok;
}

[[nodiscard]] static bool apply_job_defaults(const struct gdsio_config *config, struct gdsio_job *job,
                                             struct error *err)
{
    union option_value value;
    for (const struct option_spec *option = gdsio_job_options; option->name; option++)
        if (!option_load_value(option, job, &value) && option_load_value(option, &config->job_defaults, &value))
            option_store_value(option, value, job);
    if (job->rdma_url)
        return raise_usage_error(
            err, "RDMA servers are not supported; use 'iohop net --memory gpu' to measure GPUDirect RDMA");
    return !job->file != !job->directory ||
           raise_usage_error(err, "job %d needs either a filename or a directory", (int)(job - config->jobs) + 1);
}

bool gdsio_config_parse_arguments(int argc, char **argv, struct gdsio_config *config, struct error *err)
{
    *config = (struct gdsio_config){
        .job_defaults = {.numa = UNSET, .threads = 1, .size = UNSET},
        .batch_size = UNSET,
        .backend = BACKEND_UNSET,
        .min_size = MIB,
        .max_size = MIB,
    };
    if (!parse_flags(argc, argv, config, err))
        return false;
    const char *job_path = nullptr;
    for (int i = optind; i < argc; i++) {
        if (*argv[i] && (job_path || config->job_count > 0))
            return raise_usage_error(err, "unexpected argument '%s'; gdsio takes either flags or one job file",
                                     argv[i]);
        job_path = *argv[i] ? argv[i] : job_path; // scripts quote optional flags, which may be empty
    }
    if (job_path && !gdsio_read_job_file(job_path, config, err))
        return false;
    if (config->job_count == 0)
        return raise_usage_error(err, "gdsio needs a job: -D DIR, -f FILE, or a job file with a [job1]");
    for (size_t i = 0; i < config->job_count; i++)
        if (!apply_job_defaults(config, &config->jobs[i], err))
            return false;
    return config->memory_type < 2 || config->transfer == GDSIO_CPU_ONLY ||
           raise_usage_error(err, "memory type %d is host memory; measure that with -x 1", (int)config->memory_type);
}

void gdsio_config_free(struct gdsio_config *config)
{
    free(config->jobs);
}
