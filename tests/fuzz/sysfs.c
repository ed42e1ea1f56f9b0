// Fuzzes every reader of /sys and /proc with a tree unpacked from the input (see rigs/unpack-tree for the format).
#include "fuzz.h"

#include "machine/host.h"
#include "machine/kfd.h"
#include "machine/sysfs.h"
#include "topo/section.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void create_sysfs_entry(const char *root, const char *directory, const char *name, const char *kind,
                               const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s/%s", root, directory, name);
    AUTO_FREE char *target = xasprintf("%s/%s", root, text);
    for (char *slash = path + strlen(root); (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    bool is_link = !strcmp(kind, "->");
    FILE *file = is_link && symlink(target, path) == 0 ? nullptr : fopen(path, "ae");
    if (file) {
        fprintf(file, "%s\n", text);
        fclose(file);
    }
}

static void unpack_listing(char *listing, const char *root)
{
    const char *directory = "";
    for (char *line; (line = strsep(&listing, "\n"));) {
        char *name = strsep(&line, " "), *kind = strsep(&line, " ");
        if (*name == '[')
            directory = strtok(name, "[]") ?: "";
        else if (line && *name != '#')
            create_sysfs_entry(root, directory, name, kind, line);
    }
}

// Runs in a child process, since the KFD topology is read only once per process.
static void read_kfd_topology()
{
    int status;
    if (fork() == 0) {
        for (char **address = sysfs_list_directory("/sys/bus/pci/devices"); *address; address++)
            kfd_find_shortest_path(0, kfd_find_gpu(*address).node, &(struct device_path){});
        _exit(EXIT_OK);
    }
    if (TEMP_FAILURE_RETRY(wait(&status)) < 0 || status != 0)
        abort();
}

static void read_machine_topology()
{
    struct topo_section section = {"row"};
    topo_list_numa_nodes(&section);
    topo_list_mounts(&section);
    topo_list_pci_devices(&section);
    topo_list_ports(&section);
    if (sysfs_read_integer(0, "/sys/class/kfd/kfd/topology/nodes/2/gpu_id"))
        read_kfd_topology();
    free(host_read_cpu_model());
    print_notice("%zu rows, %d CPUs, %g bytes free, %g of cache", section.row_count, host_count_usable_cpus(),
                 (double)host_get_available_memory(), (double)host_get_cpu_cache_size());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *listing = fuzz_copy_string(data, size), *root = xasprintf("%s/root", fuzz_get_directory());
    if (strstr(listing, "..")) // would escape the temporary directory
        return 0;
    setenv("IOHOP_SYSROOT", root, 1);
    unpack_listing(listing, root);
    read_machine_topology();
    fuzz_remove_tree(root);
    return 0;
}
