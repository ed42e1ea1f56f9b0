#include "profile/native/read.h"

#include "base/text.h"
#include "base/units.h"
#include "machine/mount.h"
#include "profile/arrays.h"
#include "profile/native/entry_iterator.h"
#include "profile/native/final_names.h"
#include "profile/native/job.h"
#include "profile/native/read_internal.h"
#include "profile/native/sample_blocks.h"
#include "profile/native/symbols.h"
#include "profile/sampler/python_sites.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct node_mount {
    uint32_t device;
    uint32_t index; // in profile->mounts, or NO_INDEX until a file is found on this mount
    const char *path, *type;
};

struct native_reader_state {
    struct profile *profile;
    struct profile_archive *archive;
    struct process_accounting accounting;
    struct symbol_resolver resolver;
    struct final_names final_names;
    struct link_table links; // of the log being read
    struct recorded_layouts layouts;
    char *window;
    int64_t first_wall_ns;
    bool rolled_up;
    size_t mount_count, stream_count, counter_count;
    struct node_mount *mounts; // of the node being read
    struct thread_stream *streams;
    const struct calls_entry **counters; // point into `window`; includes latencies entries (same prefix)
};

// A long log is read one window at a time, so a file may get one record per window.
constexpr int WINDOW_BYTES = 8 * MAX_EXTENT_SIZE;

constexpr int MIN_NOTED_LOCK_NS = 100000000;

static const char *copy_nonempty_string(struct profile *profile, const char *text)
{
    return text && *text ? profile_copy_string(profile, text) : nullptr;
}

// Returns the index of `call_site`, adding it if new. `resolve_symbols` looks it up in the local debug information.
static uint32_t add_call_site(struct native_reader_state *reader, struct profile_call_site call_site,
                              uint64_t fingerprint, bool resolve_symbols)
{
    struct profile *profile = reader->profile;
    uint32_t index = symbols_add_call_site(&reader->resolver, &call_site, fingerprint);
    if (index < profile->call_site_count)
        return index;
    if (resolve_symbols)
        symbols_resolve_call_site(&reader->resolver, &call_site, fingerprint);
    call_site.module = profile_copy_string(profile, call_site.module);
    call_site.function = copy_nonempty_string(profile, call_site.function);
    call_site.file = copy_nonempty_string(profile, call_site.file);
    *APPEND(profile->call_sites, profile->call_site_count) = call_site;
    return index;
}

static void add_node_mount(struct native_reader_state *reader, uint32_t device, const char *path, const char *type)
{
    *APPEND(reader->mounts, reader->mount_count) =
        (struct node_mount){device, NO_INDEX, text_intern(path), text_intern(type)};
}

static void load_node_mounts(struct native_reader_state *reader, const struct archive_node *node)
{
    reader->mount_count = 0;
    if (!node->spool_path || !spool_is_local(&node->header))
        return;
    struct mount_table mounts = mount_read_table();
    for (size_t i = 0; i < mounts.count; i++)
        add_node_mount(reader, mounts.entries[i].device, mounts.entries[i].mount_point, mounts.entries[i].type);
    mount_free_table(&mounts);
}

// Matches by device number if the file has been opened, and then by the longest mount point that contains `path`.
static uint32_t find_file_mount(struct native_reader_state *reader, uint32_t device, const char *path)
{
    AUTO_FREE char *resolved_path = link_table_resolve_path(&reader->links, path);
    bool has_link = strcmp(resolved_path, path) != 0;
    struct node_mount *best = nullptr;
    size_t best_score = 0;
    for (size_t i = 0; (device || has_link) && i < reader->mount_count; i++) {
        struct node_mount *mount = &reader->mounts[i];
        bool has_device = device && mount->device == device;
        if (!has_device && !has_link)
            continue;
        size_t length = strlen(mount->path);
        bool contains_path =
            !strncmp(resolved_path, mount->path, length) && (length == 1 || strchr("/", resolved_path[length]));
        size_t score = (has_device ? UINT32_MAX : 0) + (contains_path ? length : 0);
        if (score > best_score) {
            best = mount;
            best_score = score;
        }
    }
    if (best && best->index == NO_INDEX)
        best->index = profile_add_mount(reader->profile, best->path, best->type);
    return best ? best->index : NO_INDEX;
}

// The layout comes from the program's files, so one that is out of range is omitted and is not damage.
static void add_array(struct profile *profile, struct profile_array array, const struct array_entry *entry)
{
    array.direction = entry->operation == OP_WRITE ? DIRECTION_WRITE : DIRECTION_READ;
    array.layout = entry->layout;
    array.counters = entry->counters;
    if (array_is_valid(&array))
        *APPEND(profile->arrays, profile->array_count) = array;
}

static bool parse_dataset_entry(struct profile *profile, const struct thread_stream *stream,
                                const struct array_entry *entry)
{
    if (entry->file >= stream->file_count)
        return false;
    const struct thread_file *file = &stream->files[entry->file];
    add_array(profile, (struct profile_array){file->index, file->dataset, stream->process}, entry);
    return true;
}

static bool parse_names_entry(struct native_reader_state *reader, const struct entry_header *entry)
{
    if (entry->type == ENTRY_NAME) {
        const struct name_entry *name = (const void *)entry;
        const char *function = entry_get_next_string(name->strings);
        add_call_site(reader,
                      (struct profile_call_site){function, entry_get_next_string(function),
                                                 (int)(name->line & INT32_MAX), name->strings, name->offset},
                      name->fingerprint, false);
    } else if (entry->type == ENTRY_MOUNT) {
        const struct mount_entry *mount = (const void *)entry;
        add_node_mount(reader, mount->device, mount->strings, entry_get_next_string(mount->strings));
    } else if (entry->type == ENTRY_ARRAY) {
        const struct array_entry *array = (const void *)entry;
        add_array(reader->profile,
                  (struct profile_array){profile_add_file(reader->profile, array->strings), .process = NO_INDEX},
                  array);
    }
    return entry->type == ENTRY_NAME || entry->type == ENTRY_MOUNT || entry->type == ENTRY_ARRAY;
}

static void add_file_from_entry(struct native_reader_state *reader, struct thread_stream *stream,
                                struct file_entry_fields entry)
{
    struct profile *profile = reader->profile;
    AUTO_FREE char *path = final_names_get_path(&reader->final_names, stream->block - reader->archive->blocks,
                                                stream->file_count, &reader->links, entry.path);
    // A rolled-up entry is named DIRECTORY/*, to distinguish it from the directory itself.
    AUTO_FREE char *pattern = entry.rolled_up ? xasprintf("%s/*", strcmp(path, "/") ? path : "") : nullptr;
    uint32_t index = profile_add_file(profile, pattern ?: path);
    struct profile_file *file = &profile->files[index];
    if (pattern)
        file->rolled_up = reader->rolled_up = true;
    if (file->mount == NO_INDEX || entry.device)
        file->mount = find_file_mount(reader, entry.device, path);
    *APPEND(stream->files, stream->file_count) =
        (struct thread_file){index, entry.alignment, copy_nonempty_string(profile, entry.dataset)};
}

static bool parse_detail_entry(struct native_reader_state *reader, const struct thread_stream *stream,
                               const struct detail_entry *entry)
{
    if (entry->file >= stream->file_count)
        return false;
    uint32_t file = stream->files[entry->file].index;
    if (entry->entry.type == ENTRY_HINTS)
        reader->profile->files[file].hints = profile_copy_string(reader->profile, entry->data);
    else
        striping_add_attribute(&reader->layouts, file, entry->data, entry->entry.size - sizeof *entry);
    return true;
}

static bool parse_thread_entry(struct native_reader_state *reader, struct thread_stream *stream,
                               const struct entry_header *entry)
{
    const struct call_site_entry *call_site = (const void *)entry;
    const struct calls_entry *calls = (const void *)entry;
    if ((entry->type == ENTRY_PROCESS) != (stream->process == NO_INDEX))
        return false;
    switch (entry->type) {
    case ENTRY_PROCESS:
        return accounting_add_process(&reader->accounting, stream, (const void *)entry);
    case ENTRY_THREAD:
        accounting_add_thread(&reader->accounting, (const void *)entry);
        return true;
    case ENTRY_FILE:
    case ENTRY_FILE_V1:
        add_file_from_entry(reader, stream, file_entry_get_fields(entry));
        return true;
    case ENTRY_LINK:
        link_table_add_entry(&reader->links, (const void *)entry);
        return true;
    case ENTRY_NAME_CHANGE: // applied by final_names_load()
        return true;
    case ENTRY_CALL_SITE:
        *APPEND(stream->call_sites, stream->call_site_count) =
            add_call_site(reader, (struct profile_call_site){.module = call_site->strings, .offset = call_site->offset},
                          call_site->fingerprint, reader->archive->nodes[stream->block->node].spool_path);
        return true;
    case ENTRY_CALLS:
    case ENTRY_TRANSFERS:
    case ENTRY_LATENCIES:
        *APPEND(reader->counters, reader->counter_count) = calls;
        return calls->file < stream->file_count && call_key_is_valid(calls->key, stream);
    case ENTRY_DATASET:
        return parse_dataset_entry(reader->profile, stream, (const void *)entry);
    case ENTRY_HINTS:
    case ENTRY_STRIPING:
        return parse_detail_entry(reader, stream, (const void *)entry);
    default:
        return false;
    }
}

// Groups the entries by file with a counting sort.
static bool add_thread_records(const struct native_reader_state *reader, const struct thread_stream *stream)
{
    AUTO_FREE uint32_t *end_indices = xcalloc(stream->file_count + 1, sizeof *end_indices);
    AUTO_FREE const struct calls_entry **sorted = xcalloc(reader->counter_count + 1, sizeof *sorted);
    for (size_t i = 0; i < reader->counter_count; i++)
        end_indices[reader->counters[i]->file + 1]++;
    for (size_t file = 0; file < stream->file_count; file++)
        end_indices[file + 1] += end_indices[file];
    for (size_t i = 0; i < reader->counter_count; i++)
        sorted[end_indices[reader->counters[i]->file]++] = reader->counters[i];
    for (size_t file = 0, start = 0; file < stream->file_count; start = end_indices[file++])
        if (end_indices[file] > start &&
            !records_add_for_file(reader->profile, stream, sorted + start, end_indices[file] - start))
            return false;
    return true;
}

// `stream` is null for a names log.
static bool parse_window(struct native_reader_state *reader, struct thread_stream *stream, size_t size)
{
    struct entry_iterator iterator = {reader->window, reader->window + size};
    reader->counter_count = 0;
    for (const struct entry_header *entry; (entry = entry_iterator_read_next(&iterator));)
        if (!(stream ? parse_thread_entry(reader, stream, entry) : parse_names_entry(reader, entry)))
            return false;
    return iterator.next == iterator.end && (!stream || add_thread_records(reader, stream));
}

[[nodiscard]] static bool read_log(struct native_reader_state *reader, struct thread_stream *stream,
                                   const struct archive_block *block, const struct archive_block *end,
                                   struct error *err)
{
    while (block < end) {
        unsigned long long offset = block->offset;
        size_t size = 0;
        for (; block < end && size + block->header.used <= WINDOW_BYTES; size += block++->header.used)
            if (!archive_read_block(reader->archive, block, reader->window + size, err))
                return false;
        if (!parse_window(reader, stream, size))
            return archive_raise_damage_error(err, "invalid entry in the block at offset %llu", offset);
    }
    return true;
}

[[nodiscard]] static bool read_thread_log(struct native_reader_state *reader, const struct archive_block *first,
                                          const struct archive_block *end, struct error *err)
{
    if (first->header.thread >= MAX_THREAD_COUNT)
        return archive_raise_damage_error(err, "a process has too many threads");
    struct thread_stream stream = {first, NO_INDEX,
                                   reader->archive->nodes[first->node].header.wall_ns - reader->first_wall_ns};
    const struct thread_stream *previous = reader->stream_count ? &reader->streams[reader->stream_count - 1] : nullptr;
    if (previous && previous->block->node == first->node && previous->block->header.process == first->header.process)
        stream.process = previous->process;
    else if (first->header.thread) // a spool that was read while growing may lack the thread with the process entry
        return true;
    bool ok = read_log(reader, &stream, first, end, err);
    link_table_clear(&reader->links);
    if (stream.process != NO_INDEX) {
        *APPEND(reader->streams, reader->stream_count) = stream;
        struct profile_process *process = &reader->profile->processes[stream.process];
        process->thread_count = MAX(process->thread_count, (int64_t)first->header.thread + 1);
    }
    return ok;
}

[[nodiscard]] static bool read_logs(struct native_reader_state *reader, struct error *err)
{
    const struct profile_archive *archive = reader->archive;
    struct sample_origin origin = {};
    for (size_t first = 0, end; first < archive->block_count; first = end) {
        const struct archive_block *block = &archive->blocks[first];
        for (end = first; end < archive->block_count && !archive_compare_logs(block, &archive->blocks[end]);)
            end++;
        if (!first || block[-1].node != block->node) {
            const struct archive_node *node = &archive->nodes[block->node];
            load_node_mounts(reader, node);
            origin = (struct sample_origin){node->header.host, reader->profile->process_count,
                                            node->header.wall_ns - reader->first_wall_ns};
        }
        if (block->header.kind == BLOCK_SAMPLES &&
            !sample_blocks_read_log(reader->profile, reader->archive, block, archive->blocks + end, origin, err))
            return false;
        if (block->header.kind == BLOCK_NAMES && !read_log(reader, nullptr, block, archive->blocks + end, err))
            return false;
        if (block->header.kind == BLOCK_ENTRIES && !read_thread_log(reader, block, archive->blocks + end, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool read_job_metadata(struct native_reader_state *reader, struct error *err)
{
    const struct profile_archive *archive = reader->archive;
    struct profile *profile = reader->profile;
    profile->origin = "iohop profile";
    profile->command = profile_copy_string(profile, archive->job.command);
    profile->job_id = MAX(archive->job.batch_id, ABSENT);
    profile->uid = archive->job.uid;
    profile->rank_count = (int32_t)MIN(archive->job.launched_count, MAX_RANK_COUNT);
    for (size_t i = 0; i < archive->node_count; i++)
        if (!i || archive->nodes[i].header.wall_ns < reader->first_wall_ns)
            reader->first_wall_ns = archive->nodes[i].header.wall_ns;
    for (size_t i = 0; i < archive->node_count; i++) {
        const struct spool_header *header = &archive->nodes[i].header;
        if (reader->first_wall_ns < 0 || !is_valid_quantity(header->wall_ns - reader->first_wall_ns) ||
            !is_valid_quantity(header->ended_ns))
            return archive_raise_damage_error(err, "a node's timestamps are out of range");
        profile->run_ns = MAX(profile->run_ns, header->wall_ns - reader->first_wall_ns + header->ended_ns);
    }
    profile->start_time = (struct timespec){reader->first_wall_ns / 1000000000, reader->first_wall_ns % 1000000000};
    return true;
}

static void note_lock_time(struct profile *profile)
{
    int64_t lock_ns = 0, longest_ns = 0;
    const char *path = nullptr;
    for (size_t i = 0; i < profile->by_call_site_count; i++) {
        const struct profile_activity *calls = &profile->by_call_site[i];
        if (calls->call != CALL_LOCK)
            continue;
        lock_ns = counter_add_values(lock_ns, calls->ns);
        if (calls->ns > longest_ns) {
            longest_ns = calls->ns;
            path = profile->files[calls->file].path;
        }
    }
    if (lock_ns >= MAX(MIN_NOTED_LOCK_NS, profile->run_ns / 20))
        profile_add_note(profile,
                         "Calls for file locks took %s, summed over all threads; the longest waits were for %s.",
                         format_seconds(counter_convert_to_seconds(lock_ns)).text, path);
}

[[nodiscard]] static bool read_native_profile(struct profile *profile, const char *path, struct error *err)
{
    struct profile_archive *archive = archive_open(path, err);
    if (!archive)
        return false;
    struct native_reader_state reader = {
        profile, archive, {profile, archive}, .window = xreallocarray(nullptr, WINDOW_BYTES, 1)};
    bool ok = read_job_metadata(&reader, err) && final_names_load(&reader.final_names, archive, err) &&
              read_logs(&reader, err);
    striping_apply_layouts(&reader.layouts, profile);
    python_sites_replace_native(profile);
    profile_sort_arrays(profile);
    note_lock_time(profile);
    if (ok)
        accounting_finalize_profile(&reader.accounting);
    if (reader.rolled_up)
        profile_add_note(profile,
                         "Past %s of counters in a process, new files were rolled up by folder, as "
                         "FOLDER/*; totals are exact. --memory raises the limit.",
                         format_bytes((double)archive->job.memory_limit).text);
    final_names_clear(&reader.final_names);
    free(reader.window);
    free(reader.mounts);
    free(reader.counters);
    free(reader.accounting.processes);
    string_map_clear(&reader.accounting.pids);
    symbols_clear_resolver(&reader.resolver);
    trace_attach_to_profile(profile, archive, reader.streams, reader.stream_count);
    return ok;
}

static bool has_native_magic(const char *path, bool is_directory)
{
    char magic[sizeof PROFILE_MAGIC] = "";
    int fd = is_directory ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool matches =
        read(fd, magic, sizeof magic - 1) > 0 && (!strcmp(magic, PROFILE_MAGIC) || !strcmp(magic, SPOOL_MAGIC));
    close(fd);
    return matches;
}

const struct profile_reader native_reader = {has_native_magic, read_native_profile};
