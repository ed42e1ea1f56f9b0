#include "profile/native/spool_location.h"

#include "base/memory.h"
#include "base/random.h"
#include "machine/mount.h"
#include "profile/native/job.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

constexpr int MIN_SPOOL_BYTES = 1 << 20;

// Rejects file systems where a store to a mapped page waits for a server, or allocates space and may raise SIGBUS,
// and those that are nearly full.
static bool can_hold_spool(const struct mount_table *mounts, const char *path)
{
    const struct mount *mount = mount_find_by_path(mounts, path, IGNORE_ERROR);
    int fd = open(path, O_PATH | O_CLOEXEC);
    bool has_space = fd >= 0 && spool_has_free_space(fd, MIN_SPOOL_BYTES, MIN_SPOOL_BYTES);
    if (fd >= 0)
        close(fd);
    return has_space && mount && !mount_has_own_cache(mount->kind) && strcmp(mount->type, "btrfs") != 0;
}

const char *spool_location_choose_directory(const char *profile)
{
    const char *const candidates[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"}, *chosen = nullptr;
    struct mount_table mounts = mount_read_table();
    for (size_t i = 0; !chosen && i < COUNT_OF(candidates) && !can_hold_spool(&mounts, profile); i++)
        if (candidates[i] && can_hold_spool(&mounts, candidates[i]) && !access(candidates[i], W_OK))
            chosen = candidates[i];
    mount_free_table(&mounts);
    return chosen;
}

char *spool_location_make_external_path(const char *directory, const char *live_path)
{
    uint64_t hash = 0; // one launch may record several profiles at a time
    for (const char *character = live_path; *character; character++)
        hash = random_mix_bits(hash + (unsigned char)*character);
    return xasprintf("%s/iohop-%08x-%s", directory, (unsigned)hash, strrchr(live_path, '/') + 1);
}
