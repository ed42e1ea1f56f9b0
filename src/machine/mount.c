#include "machine/mount.h"

#include "base/memory.h"
#include "machine/sysfs.h"

#include <math.h>
#include <string.h>
#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static const struct {
    const char *name, *types, *caveat;
} mount_kinds[] = {
    [MOUNT_LOCAL] = {"local", "", nullptr},
    [MOUNT_MEMORY] = {"memory", " tmpfs ramfs devtmpfs hugetlbfs rootfs ",
                      "a memory file system: this measures memory bandwidth, not storage"},
    [MOUNT_NETWORK] = {"network", " nfs nfs4 lustre gpfs beegfs ceph cifs smb3 panfs pvfs2 wekafs afs dvs ",
                       "a network file system: the server's cache is not excluded"},
    [MOUNT_ZFS] = {"zfs", " zfs ", "ZFS: its own cache, the ARC, is not excluded"},
    [MOUNT_OVERLAY] = {"overlay", " overlay aufs ",
                       "an overlay mount: this measures the file system of its upper layer"},
    [MOUNT_GUEST] = {"guest", " 9p virtiofs vboxsf ",
                     "a virtual machine's shared directory: the host's cache is not excluded"},
    [MOUNT_FUSE] = {"fuse", " fuse fuseblk ", "a FUSE mount: its server's cache is not excluded"},
    [MOUNT_PSEUDO] = {"pseudo",
                      " proc sysfs cgroup cgroup2 devpts mqueue debugfs tracefs securityfs bpf"
                      " pstore configfs fusectl autofs binfmt_misc efivarfs nsfs rpc_pipefs nfsd"
                      " selinuxfs ",
                      nullptr},
};

const char *mount_get_kind_name(enum mount_kind kind)
{
    return mount_kinds[kind].name;
}

const char *mount_get_caveat(enum mount_kind kind)
{
    return mount_kinds[kind].caveat;
}

bool mount_has_own_cache(enum mount_kind kind)
{
    return kind == MOUNT_NETWORK || kind == MOUNT_ZFS || kind == MOUNT_GUEST || kind == MOUNT_FUSE;
}

static bool has_mount_option(const struct mount *mount, const char *option)
{
    AUTO_FREE char *options = xasprintf(",%s,", mount->options), *padded_option = xasprintf(",%s,", option);
    return strstr(options, padded_option);
}

bool mount_drops_sync(const struct mount *mount)
{
    if (mount->kind == MOUNT_OVERLAY)
        return has_mount_option(mount, "volatile") || has_mount_option(mount, "fsync=volatile");
    return !strcmp(mount->type, "fuse.rclone") || has_mount_option(mount, "nostrictsync"); // an option of SMB
}

// NFS commits metadata before it replies, and data on close.
bool mount_supports_syncfs(const struct mount *mount)
{
    AUTO_FREE char *padded_type = xasprintf(" %s ", mount->type);
    return !mount_has_own_cache(mount->kind) || strstr(" nfs nfs4 ceph zfs virtiofs ", padded_type);
}

int64_t mount_get_direct_alignment(const struct mount *mount, int64_t page_size)
{
    return strcmp(mount->type, "lustre") == 0 ? page_size : 4096;
}

static enum mount_kind classify_file_system(const char *type)
{
    AUTO_FREE char *padded_type = xasprintf(" %.*s ", (int)strcspn(type, "."), type); // "fuse.sshfs"
    for (size_t kind = 0; kind < COUNT_OF(mount_kinds); kind++)
        if (strstr(mount_kinds[kind].types, padded_type))
            return (enum mount_kind)kind;
    return MOUNT_LOCAL;
}

// The kernel escapes whitespace and backslashes as a backslash and three octal digits.
static char *unescape_mountinfo_field(const char *field)
{
    char *text = xstrdup(field), *end = text;
    for (; *field; field++) {
        bool octal = *field == '\\' && strspn(field + 1, "01234567") >= 3;
        *end++ = octal ? (char)((field[1] & 7) << 6 | (field[2] & 7) << 3 | (field[3] & 7)) : *field;
        field += octal ? 3 : 0;
    }
    *end = '\0';
    return text;
}

// The format, from proc(5): "ID PARENT MAJOR:MINOR ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS".
static void parse_mountinfo_line(struct mount_table *mounts, char *line)
{
    char *fields[32], *end;
    size_t field_count = 0, separator_index = 6;
    while (field_count < COUNT_OF(fields) && (fields[field_count] = strsep(&line, " \n")))
        field_count++;
    while (separator_index < field_count && strcmp(fields[separator_index], "-") != 0)
        separator_index++;
    if (separator_index + 3 >= field_count)
        return;
    unsigned major_number = strtoul(fields[2], &end, 10);
    const char *superblock_options = strchrnul(fields[separator_index + 3], ','); // skips the repeated "rw" or "ro"
    *APPEND(mounts->entries, mounts->count) = (struct mount){
        .mount_point = unescape_mountinfo_field(fields[4]),
        .type = unescape_mountinfo_field(fields[separator_index + 1]),
        .source = unescape_mountinfo_field(fields[separator_index + 2]),
        .options = xasprintf("%s%s", fields[5], superblock_options),
        .device = makedev(major_number, *end ? strtoul(end + 1, nullptr, 10) : 0),
        .kind = classify_file_system(fields[separator_index + 1]),
    };
}

struct mount_table mount_read_table()
{
    struct mount_table mounts = {};
    AUTO_FREE char *path = xasprintf("%s/proc/self/mountinfo", sysfs_get_root());
    FILE *file = fopen(path, "re");
    AUTO_FREE char *line = nullptr;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;)
        parse_mountinfo_line(&mounts, line);
    // NOLINTNEXTLINE(*unix.Malloc): AUTO_FREE frees the line
    if (file)
        fclose(file);
    return mounts;
}

void mount_free_table(struct mount_table *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->entries[i].mount_point);
        free(mounts->entries[i].type);
        free(mounts->entries[i].source);
        free(mounts->entries[i].options);
    }
    free(mounts->entries);
    *mounts = (struct mount_table){};
}

const struct mount *mount_find_by_path(const struct mount_table *mounts, const char *path, struct error *err)
{
    AUTO_FREE char *real_path = realpath(path, nullptr);
    struct stat status;
    if (!real_path || stat(real_path, &status) != 0) {
        raise_usage_error(err, "cannot access %s: %m", path);
        return nullptr;
    }
    // Prefer a matching device number, which also works in a chroot; then the longest mount point, then the latest.
    const struct mount *best = nullptr;
    size_t best_score = 1;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->entries[i];
        size_t length = strcmp(mount->mount_point, "/") == 0 ? 0 : strlen(mount->mount_point);
        bool is_ancestor = !strncmp(real_path, mount->mount_point, length) && strchr("/", real_path[length]);
        size_t score = (mount->device == status.st_dev ? PATH_MAX + 1 : 0) + (is_ancestor ? length + 1 : 0);
        if (score >= best_score) {
            best = mount;
            best_score = score;
        }
    }
    static const struct mount unknown_mount = {"/", "unknown", "unknown", "", .kind = MOUNT_LOCAL};
    return best ?: &unknown_mount;
}

double mount_get_quota_headroom(const struct mount *mount)
{
    double headroom = INFINITY;
    for (unsigned type = USRQUOTA; mount && mount->kind == MOUNT_LOCAL && type <= GRPQUOTA; type++) {
        struct dqblk quota = {};
        int id = (int)(type == USRQUOTA ? geteuid() : getegid());
        if (quotactl((int)QCMD((unsigned)Q_GETQUOTA, type), mount->source, id, (caddr_t)&quota) != 0)
            continue;
        uint64_t max_block_count = quota.dqb_bsoftlimit ?: quota.dqb_bhardlimit; // 0 means no limit
        if (max_block_count > 0)
            headroom = fmin(headroom, (double)max_block_count * QIF_DQBLKSIZE - (double)quota.dqb_curspace);
    }
    return fmax(headroom, 0);
}
