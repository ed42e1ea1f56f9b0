// group-probe [mpi|stuck|lost]: tests every operation of the world group, and prints each rank's node layout.
// "mpi" initializes MPI even without a launcher. With "stuck", the last rank fails while the others hang; with "lost",
// the last rank hangs.
#undef NDEBUG
#include "base/clock.h"
#include "base/memory.h"
#include "machine/group.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Interposed on the MPI library, to show which thread aborts. `communicator` is a pointer or an int.
[[gnu::visibility("default")]] int MPI_Abort(intptr_t communicator, int status)
{
    dprintf(STDERR_FILENO, "MPI_Abort on %s thread\n", gettid() == getpid() ? "the main" : "another");
    int (*real_abort)(intptr_t, int) = dlsym(RTLD_DEFAULT, "PMPI_Abort");
    return real_abort(communicator, status);
}

static void check_reductions(const struct group *group)
{
    uint64_t sum = group->rank + 1, max = group->rank == 0 ? UINT64_MAX - 1 : 7;
    group_reduce_values(group, &sum, 1, REDUCE_SUM_UINT64);
    group_reduce_values(group, &max, 1, REDUCE_MAX_UINT64);
    assert(sum == (uint64_t)group->size * (group->size + 1) / 2);
    assert(max == UINT64_MAX - 1);
    assert(group_reduce_max(group, group->rank) == group->size - 1);
}

static void check_group_split(const struct group *group)
{
    struct group *odd = group_split_by_color(group, group->rank % 2 ? 0 : -1);
    assert(odd ? odd->rank == group->rank / 2 && odd->size == group->size / 2 : group->rank % 2 == 0);
    if (odd)
        check_reductions(odd);
    group_free(odd);
    group_wait_at_idle_barrier(group);
}

// All ranks except failing_rank poll until they receive the abort request.
static void check_failure_propagation(const struct group *group, int failing_rank)
{
    struct error err;
    bool ok = group->rank != failing_rank || raise_error(&err, "%5000s", "broken");
    while (ok && !group_has_abort_request(group))
        clock_sleep_seconds(0.001);
    assert(!group_reduce_status(group, ok, &err) && strstr(err.message, "broken"));
    assert(err.code == ERROR_FAILED && err.rank == (group->size > 1 ? failing_rank : NO_RANK));
    assert(strlen(group->size > 1 ? err.cause : err.message) == 5000);
    assert(!group_has_abort_request(group));
    assert(group_reduce_status(group, true, &err));
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    struct error err;
    const struct group *world = group_get_world(!strcmp(mode, "mpi"), &err);
    if (!world)
        return error_print(&err);
    bool is_last_rank = world->rank == world->size - 1;
    if (!strcmp(mode, is_last_rank ? "lost" : "stuck"))
        clock_sleep_seconds(100);
    if (!strcmp(mode, "stuck"))
        return group_reduce_status(world, raise_error(&err, "broken"), &err);

    group_wait_at_barrier(world);
    check_reductions(world);
    check_group_split(world);
    check_failure_propagation(world, 0);
    check_failure_propagation(world, world->size - 1);
    AUTO_FREE char *layout =
        xasprintf("%d/%d:%d/%d", world->node_index, world->node_count, world->local_rank, world->local_size);
    AUTO_FREE char **layouts = group_gather_strings(world, layout);
    for (char **entry = layouts; entry && *entry; entry++)
        printf("%s%s", *entry, entry[1] ? " " : "\n");
    group_finalize_world();
    return EXIT_OK;
}
