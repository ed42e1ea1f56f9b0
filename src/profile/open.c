#include "profile/open.h"

#include "profile/collection.h"

#include <sys/stat.h>

bool profile_is_collection(const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISDIR(status.st_mode) && !profile_has_known_format(path);
}

[[nodiscard]] static struct profile *open_workflow(const char *path, struct error *err)
{
    struct profile_collection *collection = collection_scan_paths(&path, 1, err);
    struct profile *profile = nullptr;
    if (collection && collection->is_single_workflow)
        profile = collection_merge_members(collection, path, err);
    else if (collection)
        raise_usage_error(err, "%s contains %zu separate jobs; specify one of them ('iohop report' lists them)", path,
                          collection->job_count);
    collection_free(collection);
    return profile;
}

struct profile *profile_open(const char *path, struct error *err)
{
    return profile_is_collection(path) ? open_workflow(path, err) : profile_open_single(path, err);
}
