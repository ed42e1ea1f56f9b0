#include "machine/group.h"

#include "base/text.h"
#include "machine/host.h"
#include "machine/rank_timeout.h"

#include <math.h>

const struct group group_singleton = {.size = 1, .node_count = 1, .local_size = 1};

const char *group_broadcast_string(const struct group *group, const char *text, int root)
{
    size_t size = group->rank == root && text ? strlen(text) + 1 : 0;
    group_broadcast_bytes(group, &size, sizeof size, root);
    if (size == 0)
        return nullptr;
    AUTO_FREE char *buffer = group->rank == root ? xstrdup(text) : xcalloc(size, 1);
    group_broadcast_bytes(group, buffer, size, root);
    return text_intern(buffer);
}

void group_broadcast_error(const struct group *group, struct error *err, int root)
{
    struct error sent = group->rank == root ? *err : (struct error){};
    int header[] = {sent.code, sent.rank};
    group_broadcast_bytes(group, header, sizeof header, root);
    *err = (struct error){header[0], header[1]};
    if (err->code == ERROR_NONE)
        return;
    err->message = group_broadcast_string(group, sent.message, root);
    err->cause = group_broadcast_string(group, sent.cause, root);
}

void group_request_abort(const struct group *group, const struct error *err)
{
    if (group->size > 1)
        group->operations->send_abort_request(group);
    // Stagger the timeouts by rank, so that only the lowest of several failed ranks prints its error.
    ranks_shorten_timeout(WATCHDOG_GRACE_SECONDS + fmin(group->rank, 2 + 2.0 * group->rank / group->size), err);
}

bool group_reduce_status(const struct group *group, bool ok, struct error *err)
{
    if (group->size == 1)
        return ok;
    if (!ok)
        group_request_abort(group, err);
    int first_failed_rank = (int)group_reduce_min(group, ok ? group->size : group->rank);
    if (first_failed_rank == group->size)
        return true;
    ranks_clear_timeout();
    group->operations->clear_abort_request(group);
    // A usage error on every rank is not specific to one rank, so it gets no rank prefix.
    bool all_usage_errors = group_reduce_max(group, ok || !error_is_rejection(err)) == 0;
    if (group->rank == first_failed_rank && !all_usage_errors)
        error_attribute_to_rank(err, group->rank, host_get_name());
    group_broadcast_error(group, err, first_failed_rank);
    return false;
}

char **group_gather_strings(const struct group *group, const char *text)
{
    size_t total_size = strlen(text) + 1;
    AUTO_FREE char *gathered =
        group->size == 1 ? xstrdup(text) : group->operations->gather_bytes(group, text, total_size, &total_size);
    if (!gathered)
        return nullptr;
    char **texts = xcalloc(1, (group->size + 1) * sizeof *texts + total_size);
    char *cursor = memcpy(texts + group->size + 1, gathered, total_size);
    for (int rank = 0; rank < group->size; rank++, cursor += strlen(cursor) + 1)
        texts[rank] = cursor;
    return texts;
}
