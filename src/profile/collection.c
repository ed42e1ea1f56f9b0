#include "profile/collection.h"

#include "base/clock.h"
#include "base/string_map.h"
#include "base/text.h"
#include "profile/darshan/import.h"
#include "profile/darshan/open_log.h"
#include "profile/detect.h"
#include "profile/native/layout.h"
#include "profile/native/recovery.h"

#include <fts.h>
#include <string.h>

// Job ids and file names are reused, so runs separated by this interval are treated as unrelated.
constexpr int MAX_RUN_GAP_S = 24 * 3600;

struct log_scan_access {
    uint32_t path_index, member_index;
    bool writes;
};

struct log_scan {
    struct profile_collection *collection;
    bool unrelated; // the members below are no longer updated
    struct string_map paths;
    size_t access_count;
    struct log_scan_access *accesses;
};

static void record_file_accesses(struct log_scan *scan, const struct profile *profile, uint32_t member_index)
{
    for (const struct profile_file *file = profile->files; file < profile->files + profile->file_count; file++) {
        bool reads = false, writes = false;
        for (uint32_t i = file->first_record; i < file->first_record + file->record_count; i++) {
            reads |= record_get_counter(&profile->records[i], COUNTER_BYTES_READ) > 0;
            writes |= record_get_counter(&profile->records[i], COUNTER_BYTES_WRITTEN) > 0;
        }
        if (!file->is_system && (reads || writes))
            *APPEND(scan->accesses, scan->access_count) =
                (struct log_scan_access){string_map_add_key(&scan->paths, file->path), member_index, writes};
    }
}

// Whether over half of the members write a file that another only reads, or only read a file that another writes.
static bool has_file_dependencies(const struct log_scan *scan)
{
    size_t member_count = scan->collection->member_count, linked_count = 0;
    AUTO_FREE bool *linked = xcalloc(member_count, sizeof *linked);
    AUTO_FREE bool (*accessed)[2] = xcalloc(scan->paths.count, sizeof *accessed); // indexed by [path_index][writes]
    for (size_t i = 0; i < scan->access_count; i++)
        accessed[scan->accesses[i].path_index][scan->accesses[i].writes] = true;
    for (size_t i = 0; i < scan->access_count; i++)
        linked[scan->accesses[i].member_index] |= accessed[scan->accesses[i].path_index][!scan->accesses[i].writes];
    for (size_t i = 0; i < member_count; i++)
        linked_count += linked[i];
    return 2 * linked_count > member_count;
}

static void add_member_profile(struct log_scan *scan, const char *path)
{
    struct profile_collection *collection = scan->collection;
    struct error err;
    struct profile *profile = profile_open_single(path, &err);
    if (!profile) {
        collection->unreadable_count++;
        error_print(&err);
        return;
    }
    struct profile_summary summary = profile_summarize(profile);
    struct collection_job *member = APPEND(collection->members, collection->member_count);
    *member = (struct collection_job){
        .path = text_intern(path),
        .command = text_intern(profile->command),
        .id = profile->job_id,
        .uid = profile->uid,
        .start_seconds = (double)profile->start_time.tv_sec + (double)profile->start_time.tv_nsec / NS_PER_S,
        .seconds = (double)profile->run_ns / NS_PER_S,
        .log_count = 1,
        .rank_count = profile->rank_count,
        .kernel = summary.kernel,
        .slowest_ns = summary.slowest_ns,
        .incomplete = profile->incomplete,
        .from_darshan = darshan_is_log_file(path),
    };
    scan->unrelated |= !member->from_darshan || member->uid != collection->members->uid;
    if (!scan->unrelated)
        record_file_accesses(scan, profile, collection->member_count - 1);
    profile_free(profile);
}

static int compare_entry_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

// A PROFILE.live directory is read together with its profile, not as a separate member. The registry links to it.
static bool is_live_spool_directory(const FTSENT *entry)
{
    AUTO_FREE char *path = xstrdup(entry->fts_path);
    char *suffix = strrchr(path, '.');
    if (!strncmp(entry->fts_name, REGISTRY_PREFIX, strlen(REGISTRY_PREFIX)))
        return true;
    if (entry->fts_info != FTS_D || !suffix || strcmp(suffix, LIVE_SUFFIX) != 0)
        return false;
    *suffix = '\0';
    return profile_has_known_format(path);
}

// Follows symbolic links to files, but a link to a directory only if it is `root`.
static void scan_directory_tree(struct log_scan *scan, const char *root)
{
    FTS *traversal =
        fts_open((char *[]){(char *)root, nullptr}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entry_names);
    for (FTSENT *entry; traversal && (entry = fts_read(traversal));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR) {
            print_notice("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
            scan->collection->unreadable_count++;
        } else if (entry->fts_level && is_live_spool_directory(entry)) {
            fts_set(traversal, entry, FTS_SKIP);
        } else if (entry->fts_info != FTS_DP &&
                   ((entry->fts_info != FTS_D && !entry->fts_level) || profile_has_known_format(entry->fts_path))) {
            add_member_profile(scan, entry->fts_path);
            fts_set(traversal, entry, FTS_SKIP);
        }
    }
    if (traversal)
        fts_close(traversal);
}

static int compare_start_times(const void *left, const void *right)
{
    const struct collection_job *a = left, *b = right;
    return COMPARE(a->start_seconds, b->start_seconds) ?: strcmp(a->path, b->path);
}

static int compare_uid_and_job_id(const void *left, const void *right)
{
    const struct collection_job *a = left, *b = right;
    return COMPARE(a->uid, b->uid) ?: COMPARE(a->id, b->id) ?: compare_start_times(a, b);
}

static int compare_io_times(const void *left, const void *right)
{
    const struct collection_job *a = left, *b = right;
    return COMPARE(b->slowest_ns, a->slowest_ns) ?: compare_start_times(a, b);
}

static bool is_same_job(const struct collection_job *job, const struct collection_job *member)
{
    return job->from_darshan && member->from_darshan && job->uid == member->uid && job->id == member->id &&
           member->start_seconds < job->start_seconds + job->seconds + MAX_RUN_GAP_S;
}

static void add_member_to_job(struct collection_job *job, const struct collection_job *member)
{
    job->seconds = MAX(job->seconds, member->start_seconds - job->start_seconds + member->seconds);
    job->log_count++;
    job->rank_count += member->rank_count;
    usage_add(&job->kernel, &member->kernel);
    job->slowest_ns = MAX(job->slowest_ns, member->slowest_ns);
    job->incomplete |= member->incomplete;
}

static void group_members_into_jobs(struct profile_collection *collection)
{
    struct collection_job *members = collection->members;
    SORT_ARRAY(members, collection->member_count, compare_uid_and_job_id);
    struct collection_job *job = nullptr;
    for (size_t i = 0; i < collection->member_count; i++) {
        if (job && is_same_job(job, &members[i]))
            add_member_to_job(job, &members[i]);
        else
            *(job = APPEND(collection->jobs, collection->job_count)) = members[i];
    }
    SORT_ARRAY(collection->jobs, collection->job_count, compare_io_times);
    SORT_ARRAY(members, collection->member_count, compare_start_times);
}

static bool has_gap_between_runs(const struct profile_collection *collection)
{
    double end = collection->members->start_seconds;
    for (size_t i = 0; i < collection->member_count; i++) {
        const struct collection_job *member = &collection->members[i];
        if (member->start_seconds >= end + MAX_RUN_GAP_S)
            return true;
        end = MAX(end, member->start_seconds + member->seconds);
    }
    return false;
}

struct profile_collection *collection_scan_paths(const char *const *paths, size_t path_count, struct error *err)
{
    struct profile_collection *collection = xcalloc(1, sizeof *collection);
    struct log_scan scan = {collection};
    for (size_t i = 0; i < path_count; i++)
        scan_directory_tree(&scan, paths[i]);
    bool linked = !scan.unrelated && has_file_dependencies(&scan);
    string_map_clear(&scan.paths);
    free(scan.accesses);
    if (!collection->member_count) {
        raise_usage_error(err, "%s no %sprofile or Darshan log",
                          path_count > 1 ? "the inputs contain" : "the directory contains",
                          collection->unreadable_count ? "readable " : "");
        if (path_count == 1)
            error_add_prefix(err, "cannot read %s", paths[0]);
        collection_free(collection);
        return nullptr;
    }
    group_members_into_jobs(collection);
    collection->is_single_workflow = collection->job_count == 1 || (linked && !has_gap_between_runs(collection));
    return collection;
}

void collection_free(struct profile_collection *collection)
{
    if (!collection)
        return;
    free(collection->members);
    free(collection->jobs);
    free(collection);
}

[[nodiscard]] static struct profile *merge_darshan_logs(const struct profile_collection *collection, const char *name,
                                                        struct error *err)
{
    struct profile *profile = profile_create(name);
    for (size_t i = 0; i < collection->member_count; i++) {
        const struct collection_job *member = &collection->members[i];
        if (!(member->from_darshan || raise_usage_error(err, "only Darshan logs can be merged into one run")) ||
            !darshan_import_log(profile, member->path, err)) {
            error_add_prefix(err, "cannot read %s", member->path);
            profile_free(profile);
            return nullptr;
        }
    }
    profile->origin = text_intern_format("%zu Darshan logs", collection->member_count);
    if (collection->job_count > 1)
        profile->job_id = ABSENT;
    profile_finalize_records(profile);
    return profile;
}

struct profile *collection_merge_members(const struct profile_collection *collection, const char *name,
                                         struct error *err)
{
    struct profile *profile = collection->member_count == 1 ? profile_open_single(collection->members->path, err)
                                                            : merge_darshan_logs(collection, name, err);
    if (profile && collection->unreadable_count) {
        profile->incomplete = true;
        profile_add_note(profile, "%zu of the inputs could not be read.", collection->unreadable_count);
    }
    return profile;
}
