#include "compat/darshan_cli.h"

#include "base/text.h"
#include "machine/output.h"
#include "profile/darshan/export.h"
#include "profile/darshan/open_log.h"
#include "profile/open.h"
#include "report/table.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define SEPARATOR_LINE "# -------------------------------------------------------\n"

[[nodiscard]] static struct darshan_log *open_as_darshan_log(const char *path, struct error *err)
{
    output_inherit_permissions(path);
    output_restrict_stdout();
    if (darshan_is_log_file(path) && !profile_is_collection(path)) {
        struct darshan_log *log = darshan_open_log(path, err);
        if (!log)
            error_add_prefix(err, "cannot read %s", path);
        return log;
    }
    struct profile *profile = profile_open(path, err);
    FILE *file = profile ? darshan_export_profile(profile, DARSHAN_RAW, err) : nullptr;
    profile_free(profile);
    if (!file)
        return nullptr;
    int fd = dup(fileno(file));
    fclose(file);
    return darshan_open_log_fd(fd, err);
}

static void print_timestamp(const char *name, time_t seconds)
{
    printf("# %s: %jd\n# %s_asci: %s", name, (intmax_t)seconds, name, ctime(&seconds));
}

static void print_job_header(const struct darshan_log *log)
{
    static const char *const compressions[] = {"ZLIB", "BZIP2", "NONE"};
    printf("# darshan log version: %s\n", log->header.version);
    printf("# compression method: %s\n", compressions[log->header.compression]);
    print_escaped_line(stdout, "# exe: %s", log->command);
    printf("# uid: %" PRId64 "\n# jobid: %" PRId64 "\n", log->job.uid, log->job.id);
    print_timestamp("start_time", log->job.start);
    print_timestamp("end_time", log->job.end);
    printf("# nprocs: %" PRId64 "\n# run time: %.4f\n", log->job.rank_count, darshan_get_run_seconds(log));
    AUTO_FREE char *metadata = xstrdup(log->job.metadata);
    for (char *rest = metadata, *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, "=");
        if (value)
            print_escaped_line(stdout, "# metadata: %s = %s", key, value);
    }
}

static void print_regions(const struct darshan_log *log)
{
    fputs("\n# log file regions\n" SEPARATOR_LINE, stdout);
    printf("# header: %" PRIu64 " bytes (uncompressed)\n", log->job_extent.offset);
    printf("# job data: %" PRIu64 " bytes (compressed)\n", log->job_extent.length);
    printf("# record table: %" PRIu64 " bytes (compressed)\n", log->header.names.length);
    for (int i = 0; i < DARSHAN_SLOT_COUNT; i++)
        if (darshan_has_module(log, i) || darshan_is_module_partial(log, i))
            printf("# %s module: %" PRIu64 " bytes (compressed), ver=%" PRIu32 "\n", darshan_get_module_name(i),
                   log->header.modules[i].length, log->header.versions[i]);
    fputs("\n# mounted file systems (mount point and fs type)\n" SEPARATOR_LINE, stdout);
    for (size_t i = 0; i < log->mount_count; i++) {
        AUTO_FREE char *path = text_escape_unprintable(log->mounts[i].path);
        AUTO_FREE char *type = text_escape_unprintable(log->mounts[i].type);
        printf("# mount entry:\t%s\t%s\n", path, type);
    }
}

[[nodiscard]] static bool parse_flags(const struct darshan_cli *cli, int argc, char **argv, int *flags,
                                      struct error *err)
{
    opterr = 0;
    for (int flag; (flag = getopt_long(argc, argv, "", cli->options, nullptr)) != -1; *flags |= flag)
        if (flag == '?')
            return raise_usage_error(err, "%s has no option '%s'; see 'iohop %s --help'", cli->name,
                                     argv[optopt ? MIN(optind, argc - 1) : optind - 1], cli->name);
    return *flags & (SHOW_HELP | SHOW_VERSION) || optind == argc - 1 ||
           raise_usage_error(err, "%s takes one Darshan log or profile", cli->name);
}

int darshan_cli_run_parser(const struct darshan_cli *cli, int argc, char **argv)
{
    static char buffer[1 << 16];
    struct error err;
    int flags = 0;
    if (!parse_flags(cli, argc, argv, &flags, &err))
        return error_print(&err);
    if (flags & SHOW_HELP)
        printf("Usage: iohop %s [OPTION...] LOG\nLOG is a Darshan log, or an iohop profile.\n\n%s"
               "  --show-incomplete  Print a module that Darshan truncated, which is otherwise an error\n",
               cli->name, cli->help);
    else if (flags & SHOW_VERSION)
        puts("iohop " IOHOP_VERSION);
    if (flags & (SHOW_HELP | SHOW_VERSION))
        return EXIT_OK;

    struct darshan_log *log = open_as_darshan_log(argv[optind], &err);
    if (!log)
        return error_print(&err);
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    print_job_header(log);
    print_regions(log);
    bool printed = cli->print_modules(log, flags, &err);
    darshan_close_log(log);
    if (printed)
        return EXIT_OK;
    fflush(stdout);
    error_add_prefix(&err, "cannot print %s", argv[optind]);
    return error_print(&err);
}

bool darshan_cli_print_module_heading(const struct darshan_log *log, int module, int flags, struct error *err)
{
    static const char stars[] = "# *******************************************************\n";
    const char *name = darshan_get_module_name(module);
    printf("\n%s# %s module data\n%s", stars, name, stars);
    if (!darshan_is_module_partial(log, module))
        return true;
    if (!(flags & SHOW_INCOMPLETE))
        return raise_usage_error(
            err, "the %s module contains incomplete data; add --show-incomplete to print the partial records", name);
    printf("\n# *WARNING*: The %s module contains incomplete data!\n", name);
    return true;
}

// Darshan selects the longest mount path that is a string prefix of the name, ignoring path component boundaries.
struct darshan_location darshan_cli_get_location(const struct darshan_log *log, uint64_t id)
{
    const char *name = darshan_get_record_name(log, id);
    for (size_t i = 0; name && i < log->mount_count; i++)
        if (!strncmp(name, log->mounts[i].path, strlen(log->mounts[i].path)))
            return (struct darshan_location){name, log->mounts[i].path, log->mounts[i].type};
    return (struct darshan_location){name ?: "(null)", "UNKNOWN", "UNKNOWN"};
}
