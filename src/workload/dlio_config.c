#include "workload/dlio_config.h"

#include "base/text.h"
#include "base/units.h"
#include "measure/yaml_tree.h"

#include <math.h>

// The keys that DLIO's utils/config.py reads, and the older ones that MLPerf's own files still contain.
static const struct dlio_section {
    const char *name, *keys;
} sections[] = {
    {"dataset",
     "record_length_bytes record_length_bytes_stdev record_length_bytes_resize record_length "
     "record_length_stdev record_length_resize num_files_train num_files_eval num_samples_per_file "
     "generation_buffer_size data_folder num_subfolders_train num_subfolders_eval enable_chunking chunk_size "
     "compression compression_level file_prefix format data_gen_method keep_files record_element_bytes "
     "record_element_type record_dims skip_listing listing_validation_interval num_files_generated parquet "
     "hdf5"},
    {"reader", "batch_size batch_size_eval read_threads write_threads computation_threads prefetch_size file_shuffle "
               "file_access shuffle_size sample_shuffle read_type transfer_size odirect dont_use_mmap reader_classname "
               "multiprocessing_context data_loader data_loader_classname data_loader_sampler preprocess_time "
               "preprocess_time_stdev pin_memory transformed_record_dims transformed_record_element_type "
               "storage_library storage_options data_loader_root shuffle seed checkpoint_folder"},
    {"train", "epochs total_training_steps seed_change_epoch computation_time computation_time_stdev seed"},
    {"metric", "au"},
    {"model", "name type model_size model_size_bytes optimization_groups num_layers layer_parameters model_datatype "
              "optimizer_datatype parallelism transformer"},
    {"workflow", "train generate_data evaluation checkpoint profiling debug"},
    {"checkpoint", "checkpoint_folder checkpoint_after_epoch epochs_between_checkpoints steps_between_checkpoints type "
                   "checkpoint_mechanism_classname fsync time_between_checkpoints num_checkpoints_write model_size "
                   "num_checkpoints_read recovery_rank_shift rank_sync mode randomize_tensor ksm"},
    {"evaluation", "eval_time eval_time_stdev eval_after_epoch epochs_between_evals"},
    {"output", "folder log_file metric"},
    {"profiling", "profiler iostat_devices"},
    {"storage"}, // its keys depend on the storage library
    {"framework"},
    {"generator"},
};

struct dlio_parser {
    const char *path;
    const struct yaml_tree *root;
    struct error *err;
};

static const char *get_section_name(const struct yaml_tree *section)
{
    return text_equals(section->key, "data_reader") ? "reader" : section->key;
}

[[nodiscard]] static bool reject_unknown_key(const struct dlio_parser *parser, const struct yaml_tree *member,
                                             const char *prefix, const char *best_match)
{
    return raise_usage_error(parser->err, "%s:%d: unknown DLIO key '%s%s'%s", parser->path, member->line, prefix,
                             member->key, best_match ? text_intern_format("; did you mean '%s'?", best_match) : "");
}

[[nodiscard]] static bool validate_members(const struct dlio_parser *parser, const struct yaml_tree *section,
                                           const char *known_keys)
{
    bool is_model_name = section->kind == YAML_TREE_SCALAR && text_equals(section->key, "model");
    if (section->kind != YAML_TREE_MAP && !is_model_name && !text_equals(section->text, ""))
        return raise_usage_error(parser->err, "%s:%d: '%s' must be a map of keys", parser->path, section->line,
                                 section->key);
    for (const struct yaml_tree *member = section->items; member && member < section->items + section->count;
         member++) {
        AUTO_FREE char *keys = xstrdup(known_keys);
        struct suggestion suggestion = {member->key};
        bool is_known = false;
        for (char *remaining = keys, *key; !is_known && (key = strsep(&remaining, " "));) {
            is_known = text_equals(key, member->key);
            suggestion_add_candidate(&suggestion, key);
        }
        if (!is_known)
            return reject_unknown_key(parser, member, text_intern_format("%s.", section->key), suggestion.best_match);
    }
    return true;
}

[[nodiscard]] static bool validate_keys(const struct dlio_parser *parser)
{
    for (size_t i = 0; i < parser->root->count; i++) {
        const struct yaml_tree *section = &parser->root->items[i];
        const struct dlio_section *known = nullptr;
        struct suggestion suggestion = {section->key};
        for (size_t j = 0; j < COUNT_OF(sections); j++) {
            known = text_equals(sections[j].name, get_section_name(section)) ? &sections[j] : known;
            suggestion_add_candidate(&suggestion, sections[j].name);
        }
        if (!known)
            return reject_unknown_key(parser, section, "", suggestion.best_match);
        if (known->keys && !validate_members(parser, section, known->keys))
            return false;
    }
    return true;
}

static const struct yaml_tree *find_value(const struct dlio_parser *parser, const char *section_name, const char *key)
{
    for (size_t i = 0; i < parser->root->count; i++)
        if (text_equals(get_section_name(&parser->root->items[i]), section_name))
            return yaml_tree_find_member(&parser->root->items[i], key);
    return nullptr;
}

// Leaves *number unchanged if the key is absent. A distribution, such as {mean: 1, stdev: 0.1}, yields its mean.
[[nodiscard]] static bool read_number(const struct dlio_parser *parser, const char *section, const char *key,
                                      double min, double max, double *number)
{
    const struct yaml_tree *member = find_value(parser, section, key);
    if (!member)
        return true;
    const struct yaml_tree *value = yaml_tree_find_member(member, "mean") ?: member;
    AUTO_FREE char *digits = xstrdup(value->text ?: "");
    char *end = digits;
    for (const char *cursor = digits; *cursor; cursor++) // YAML allows 146_600_628
        if (*cursor != '_')
            *end++ = *cursor;
    *end = '\0';
    return (parse_number(digits, number, IGNORE_ERROR) && *number >= min && *number <= max) ||
           raise_usage_error(parser->err, "%s:%d: %s.%s must be a number from %.15g to %.15g, not '%s'", parser->path,
                             member->line, section, key, min, max, value->text ?: "a list or a map without 'mean'");
}

[[nodiscard]] static bool read_integer(const struct dlio_parser *parser, const char *section, const char *key,
                                       double min, double max, int64_t *integer)
{
    double number = (double)*integer;
    bool ok = read_number(parser, section, key, min, max, &number);
    *integer = ok ? llround(number) : UNSET;
    return ok;
}

[[nodiscard]] static bool read_dataset(const struct dlio_parser *parser, struct training_job *job)
{
    constexpr double MAX_SIZE = 64 * GIB;
    int64_t file_count = UNSET;
    if (!read_integer(parser, "dataset", "record_length", 1, MAX_SIZE, &job->sample_size) ||
        !read_integer(parser, "dataset", "record_length_bytes", 1, MAX_SIZE, &job->sample_size) ||
        !read_integer(parser, "dataset", "record_length_stdev", 0, MAX_SIZE, &job->sample_stdev) ||
        !read_integer(parser, "dataset", "record_length_bytes_stdev", 0, MAX_SIZE, &job->sample_stdev) ||
        !read_integer(parser, "dataset", "num_samples_per_file", 1, 1e8, &job->samples_per_file) ||
        !read_integer(parser, "dataset", "num_files_train", 1, 1e10, &file_count))
        return false;
    job->samples = file_count == UNSET ? UNSET : file_count * MAX(job->samples_per_file, 1);
    const struct yaml_tree *dimensions = find_value(parser, "dataset", "record_dims");
    return !dimensions || dimensions->count == 0 || job->sample_size != UNSET ||
           raise_usage_error(parser->err, "%s:%d: dataset.record_dims is not supported; add record_length_bytes",
                             parser->path, dimensions->line);
}

[[nodiscard]] static bool read_reader(const struct dlio_parser *parser, struct training_job *job)
{
    int64_t prefetch_size = UNSET;
    if (!read_integer(parser, "reader", "batch_size", 1, 1e8, &job->batch_size) ||
        !read_integer(parser, "reader", "read_threads", 0, 1024, &job->workers) ||
        !read_integer(parser, "reader", "prefetch_size", 0, 1024, &prefetch_size))
        return false;
    if (prefetch_size > 0) // DLIO divides it among the workers
        job->prefetch = howmany(prefetch_size, MAX(job->workers, 1));
    const struct yaml_tree *odirect = find_value(parser, "reader", "odirect");
    bool is_direct = false;
    if (odirect && !parse_boolean(odirect->text ?: "", &is_direct, IGNORE_ERROR))
        return raise_usage_error(parser->err, "%s:%d: reader.odirect must be true or false", parser->path,
                                 odirect->line);
    job->cache = is_direct ? CACHE_DIRECT : CACHE_UNSET;
    return true;
}

static const char *list_ignored_keys(const struct dlio_parser *parser)
{
    static const char *const keys[][2] = {{"reader", "preprocess_time"}, {"reader", "transfer_size"},
                                          {"dataset", "parquet"},        {"train", "computation_time_stdev"},
                                          {"workflow", "checkpoint"},    {"workflow", "evaluation"}};
    AUTO_FREE char *list = nullptr;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct yaml_tree *value = find_value(parser, keys[i][0], keys[i][1]);
        bool is_enabled = true;
        if (value && (!parse_boolean(value->text ?: "", &is_enabled, IGNORE_ERROR) || is_enabled))
            text_append(&list, ", ", "%s.%s", keys[i][0], keys[i][1]);
    }
    return text_intern(list);
}

[[nodiscard]] static bool read_config(const struct dlio_parser *parser, struct dlio_config *config)
{
    if (parser->root->kind != YAML_TREE_MAP)
        return raise_usage_error(parser->err, "%s is not a DLIO configuration: it is empty, or not a map of keys",
                                 parser->path);
    if (!validate_keys(parser))
        return false;
    if (!yaml_tree_find_member(parser->root, "dataset") && !find_value(parser, "train", "computation_time"))
        return raise_usage_error(
            parser->err, "%s describes no training: it has neither dataset nor train.computation_time", parser->path);
    const struct yaml_tree *model = yaml_tree_find_member(parser->root, "model");
    model = yaml_tree_find_member(model, "name") ?: model;
    *config = (struct dlio_config){{UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, CACHE_UNSET},
                                   model && model->text && *model->text ? text_intern(model->text) : nullptr,
                                   list_ignored_keys(parser)};
    return read_dataset(parser, &config->job) && read_reader(parser, &config->job) &&
           read_number(parser, "train", "computation_time", 0, 3600, &config->job.step_time) &&
           read_number(parser, "metric", "au", 0.01, 1, &config->job.min_utilization);
}

bool dlio_load_config(const char *path, struct dlio_config *config, struct error *err)
{
    struct yaml_tree *tree = yaml_tree_load(path, err);
    if (!tree)
        return false;
    // The copy that Hydra saves with a run has the workload under this key.
    bool ok = read_config(&(struct dlio_parser){path, yaml_tree_find_member(tree, "workload") ?: tree, err}, config);
    yaml_tree_free(tree);
    return ok;
}
