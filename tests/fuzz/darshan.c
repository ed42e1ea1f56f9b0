// Fuzzes a Darshan log through the reader, every report format, the writer and both compatible parser commands.
#include "profile_reports.h"

#include "profile/darshan/open_log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = fuzz_write_file("input", data, size);
    struct error err;
    struct darshan_log *log = darshan_open_log(path, &err);
    bool within_rank_limit = log && log->job.rank_count <= MAX_FUZZ_RANKS;
    darshan_close_log(log);
    if (within_rank_limit) {
        write_all_profile_reports(path);
        RUN_IOHOP("darshan-parser", "--all", path);
        RUN_IOHOP("darshan-dxt-parser", "--show-incomplete", path);
    }
    return 0;
}
