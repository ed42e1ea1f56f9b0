#include "advice/findings/rules/sqlite.h"

#include "advice/findings/call_samples.h"
#include "advice/findings/rules.h"

#include <fnmatch.h>

static const char *get_stream_path(const struct call_stream *stream)
{
    return stream->file_scope.file->path;
}

bool sqlite_has_made_calls(const struct finding *finding)
{
    for (size_t i = 0; i < finding->calls.stream_count; i++)
        if (!fnmatch("*.@(sqlite?(3)?(-*)|db-@(journal|wal))", get_stream_path(finding->calls.streams[i]),
                     FNM_EXTMATCH))
            return true;
    if (!(finding->program.packages & PACKAGE_SQLITE))
        return false;
    AUTO_SAMPLES samples = finding_select_call_samples(finding);
    return samples_have_caller(&samples, "*sqlite*");
}

// Returns the length of `path` without the suffix of a journal or another auxiliary file.
static size_t get_database_path_length(const char *path)
{
    const char *suffix = strrchr(path, '-');
    return suffix && !fnmatch("-@(journal|wal|shm)", suffix, FNM_EXTMATCH) ? (size_t)(suffix - path) : strlen(path);
}

static bool is_page_read(const struct call_stream *stream)
{
    return stream->call == CALL_READ && io_load_get_mean_size(&stream->load) >= SECTOR_BYTES;
}

// Matches the database, its auxiliary files, and their directory, which is synced after a journal is created.
static bool is_transaction_call(const struct call_stream *stream, const struct call_stream *seed)
{
    const char *path = get_stream_path(stream), *seed_path = get_stream_path(seed);
    size_t length = get_database_path_length(path), seed_length = get_database_path_length(seed_path);
    bool is_related = !strncmp(path, seed_path, MIN(length, seed_length)) &&
                      (length == seed_length || (length < seed_length ? seed_path[length] : path[seed_length]) == '/');
    return stream == seed || (is_related && !is_page_read(stream) && stream->call_site == seed->call_site);
}

void sqlite_adapt_finding(struct finding *finding)
{
    if (!sqlite_has_made_calls(finding))
        return;
    if (is_page_read(finding->dominant_stream)) {
        finding->fix = text_intern_format("SQLite reads these pages: add an index for the query, or keep the pages in "
                                          "memory with PRAGMA cache_size = -%.0f.",
                                          1.25 * finding->dominant_stream->group->extent / KIB);
        return;
    }
    finding->fix = finding->program.language == LANGUAGE_PYTHON
                       ? "SQLite does this for each transaction: put many statements in one, with execute(\"BEGIN\") "
                         "before the loop and one commit() after it."
                       : "SQLite does this for each transaction: put many statements in one, with BEGIN before the "
                         "loop and one COMMIT after it.";
    struct stream_selection calls = selection_collect_unclaimed(finding->dominant_stream, is_transaction_call);
    if (calls.slowest.load.seconds > finding->calls.slowest.load.seconds) {
        selection_free(&finding->calls);
        finding->calls = calls;
        finding->seconds = calls.slowest.load.seconds;
    } else {
        selection_free(&calls);
    }
}
