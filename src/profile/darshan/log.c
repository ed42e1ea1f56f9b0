#include "profile/darshan/log.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "profile/darshan/modules.h"

#include <string.h>

constexpr int NAME_OVERHEAD_BYTES = 96;

static struct darshan_name *find_name(const struct darshan_log *log, uint64_t id)
{
    uint32_t index;
    for (size_t probe = 0; hash_index_find_next(&log->names_by_id, random_mix_bits(id), &probe, &index);)
        if (log->names[index].id == id)
            return &log->names[index];
    return nullptr;
}

void darshan_add_name(struct darshan_log *log, uint64_t id, const char *text)
{
    struct darshan_name *name = find_name(log, id);
    if (name && (*name->text || !*text))
        return;
    if (!name) {
        hash_index_add_element(&log->names_by_id, random_mix_bits(id), log->name_count);
        name = APPEND(log->names, log->name_count);
    }
    free(name->text);
    *name = (struct darshan_name){id, xstrdup(text)};
    log->memory_used += NAME_OVERHEAD_BYTES + strlen(text);
}

const char *darshan_get_record_name(const struct darshan_log *log, uint64_t id)
{
    const struct darshan_name *name = find_name(log, id);
    return name ? name->text : nullptr;
}

const char *darshan_get_module_name(int module)
{
    return module < DARSHAN_MODULE_COUNT ? darshan_modules[module].name : "unknown";
}

double darshan_get_run_seconds(const struct darshan_log *log)
{
    const struct darshan_job *job = &log->job;
    if (log->format < DARSHAN_NEWEST_FORMAT)
        return (double)(job->end - job->start + 1);
    return (double)(job->end - job->start) + (double)(job->end_ns - job->start_ns) / NS_PER_S;
}
