#include "profile/sampler/address_space.h"

#include "base/memory.h"
#include "profile/sampler/procfs.h"

#include <string.h>
#include <sys/auxv.h>

static FILE *open_mapping_list(pid_t pid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

struct mapping_line {
    struct code_mapping range;
    bool is_executable;
    const char *path;
};

// Parses "START-END PERMISSIONS OFFSET DEVICE INODE PATH". Returns false for the other lines of smaps.
static bool parse_mapping_line(char *line, struct mapping_line *mapping)
{
    *mapping = (struct mapping_line){.range.start = strtoull(line, &line, 16)};
    if (*line != '-')
        return false;
    mapping->range.end = strtoull(line + 1, &line, 16);
    mapping->is_executable = line[3] == 'x';
    mapping->range.file_offset = strtoull(line + sizeof " rwxp", &line, 16);
    line = strchrnul(strchrnul(line + 1, ' ') + 1, ' ');
    mapping->path = line += strspn(line, " ");
    *strchrnul(line, '\n') = '\0';
    return true;
}

// The kernel maps the program, its loader and the vDSO, in that order. musl's loader is also its C library.
static bool is_loading_program(const struct address_space *space)
{
    size_t file_count = 0;
    bool has_loader = false, has_vdso = !getauxval(AT_SYSINFO_EHDR);
    for (size_t i = 0; i < space->mapping_count; i++) {
        const char *path = space->mappings[i].module ? module_get_path(space->mappings[i].module) : "";
        file_count += *path == '/';
        has_vdso |= !strcmp(path, "[vdso]");
        has_loader |= strstr(path, "/ld-") && !strstr(path, "/ld-musl");
    }
    return !has_vdso || (has_loader && file_count <= 2);
}

bool address_space_reload_code(struct address_space *space, pid_t pid, struct module_table *modules)
{
    FILE *file = open_mapping_list(pid, "maps");
    AUTO_FREE char *line = nullptr;
    struct address_space loaded = {.mapped_files = space->mapped_files, .resident_kib = space->resident_kib};
    struct mapping_line mapping;
    bool is_complete = false; // the list ends early if the process exits or calls exec
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0 && parse_mapping_line(line, &mapping);) {
        loaded.has_cpu_ring |= !strncmp(mapping.path, "/SYSV", strlen("/SYSV"));
        is_complete |= !strcmp(mapping.path, "[stack]");
        if (!mapping.is_executable)
            continue;
        if (procfs_is_file_path(mapping.path) || !strcmp(mapping.path, "[vdso]"))
            mapping.range.module = module_table_add_file(modules, mapping.path);
        loaded.has_recorder |= strstr(mapping.path, "/libiohop-recorder.so") != nullptr;
        *APPEND(loaded.mappings, loaded.mapping_count) = mapping.range;
    }
    if (file)
        fclose(file);
    if (!is_complete || !loaded.mapping_count) {
        free(loaded.mappings);
        return false;
    }
    loaded.is_loading = is_loading_program(&loaded);
    free(space->mappings);
    *space = loaded;
    return true;
}

void address_space_clear(struct address_space *space)
{
    free(space->mappings);
    free(space->resident_kib);
    string_map_clear(&space->mapped_files);
}

static int compare_address_with_mapping(const void *key, const void *element)
{
    const struct code_mapping *mapping = element;
    return *(const uint64_t *)key < mapping->start ? -1 : *(const uint64_t *)key >= mapping->end;
}

const struct code_mapping *address_space_find_code(const struct address_space *space, uint64_t address)
{
    return space->mapping_count ? bsearch(&address, space->mappings, space->mapping_count, sizeof *space->mappings,
                                          compare_address_with_mapping)
                                : nullptr;
}

uint64_t mapping_convert_address(const struct code_mapping *mapping, uint64_t address)
{
    return module_convert_file_offset(mapping->module, mapping->file_offset) + address - mapping->start;
}

const char *address_space_find_faulting_file(struct address_space *space, pid_t pid)
{
    size_t old_count = space->mapped_files.count, count = 0;
    int64_t *resident_kib = nullptr;
    while (count < old_count)
        (void)APPEND(resident_kib, count);
    FILE *file = open_mapping_list(pid, "smaps");
    AUTO_FREE char *line = nullptr;
    struct mapping_line mapping;
    ptrdiff_t index = -1;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        if (parse_mapping_line(line, &mapping)) {
            bool is_stored = procfs_is_file_path(mapping.path) &&
                             strncmp(mapping.path, "/dev/", strlen("/dev/")) != 0 && !strstr(mapping.path, ".spool");
            index = is_stored ? (ptrdiff_t)string_map_add_key(&space->mapped_files, mapping.path) : -1;
            if (index == (ptrdiff_t)count)
                (void)APPEND(resident_kib, count);
        } else if (index >= 0 && !strncmp(line, "Rss:", strlen("Rss:"))) {
            resident_kib[index] += procfs_parse_field(line, "Rss:");
        }
    }
    if (file)
        fclose(file);
    const char *path = nullptr;
    int64_t max_growth_kib = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t growth_kib = resident_kib[i] - (i < old_count ? space->resident_kib[i] : 0);
        path = growth_kib > max_growth_kib ? space->mapped_files.keys[i] : path;
        max_growth_kib = MAX(max_growth_kib, growth_kib);
    }
    free(space->resident_kib);
    space->resident_kib = resident_kib;
    return path;
}
