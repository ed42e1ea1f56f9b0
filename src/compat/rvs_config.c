#include "compat/rvs_config.h"

#include "base/option.h"
#include "base/units.h"

#include <ctype.h>

constexpr int MAX_LIST_LENGTH = 1024;
constexpr int MAX_ACTIONS = 10000;

// In the order of their keys' choices.
enum rvs_transfer_method : int { NATIVE, TRANSFERBENCH };
enum rvs_transferbench_test : int { P2P, ALL_TO_ALL };
enum rvs_memory_kind : int { RVS_MEMORY_CPU, RVS_MEMORY_GPU };
enum rvs_executor : int { EXECUTOR_GFX, EXECUTOR_DMA };

#define FIELD(name) offsetof(struct rvs_action, name)
#define MEMORY_CHOICES CHOICES("cpu", "gpu", "null")
#define MAX_TIME_MS 2.6e9

// An OPTION_TEXT_LIST key fills a struct rvs_list. An `unrecorded` key is validated and discarded: it has no effect on
// driver copies between reused buffers.
static const struct option_spec common_keys[] = {
    {"name", OPTION_TEXT, FIELD(name)},
    {"module", OPTION_TEXT, FIELD(module_name)},
    {"device", OPTION_TEXT_LIST, FIELD(device)},
    {"device_index", OPTION_TEXT_LIST, FIELD(device_index)},
    {"deviceid", OPTION_COUNT, FIELD(deviceid), .max = 65535},
    {"parallel", OPTION_FLAG, FIELD(parallel)},
    {"count", OPTION_COUNT, FIELD(repeat_count), .max = 1e9},
    {"wait", OPTION_COUNT, FIELD(wait), .max = MAX_TIME_MS},
    {"duration", OPTION_COUNT, FIELD(duration), .max = MAX_TIME_MS},
    {"log_interval", OPTION_COUNT, FIELD(log_interval), .max = MAX_TIME_MS},
    {"block_size", OPTION_TEXT_LIST, FIELD(sizes), .min = 1},
    {"b2b_block_size", OPTION_BYTES, FIELD(b2b_block_size), .max = TIB},
    {"link_type", OPTION_COUNT, FIELD(link_type), .max = 4},
    {"b2b", OPTION_FLAG, .unrecorded = true},
    {"warm_calls", OPTION_COUNT, FIELD(warm_calls), .max = 1e9},
    {"hot_calls", OPTION_COUNT, FIELD(hot_calls), .max = 1e9},
    {"transfer_method", OPTION_CHOICE, FIELD(transfer_method), .choices = CHOICES("native", "transferbench")},
    {"executor", OPTION_CHOICE, FIELD(executor), .choices = CHOICES("gfx", "dma")},
    {"subexecutor", OPTION_COUNT, .unrecorded = true},
    {"gfx_unroll", OPTION_COUNT, .unrecorded = true},
    {},
};

static const struct option_spec pebb_keys[] = {
    {"host_to_device", OPTION_FLAG, FIELD(host_to_device)},
    {"device_to_host", OPTION_FLAG, FIELD(device_to_host)},
    {"source_memory", OPTION_CHOICE, FIELD(source_memory), .choices = MEMORY_CHOICES},
    {"destination_memory", OPTION_CHOICE, FIELD(destination_memory), .choices = MEMORY_CHOICES},
    {},
};

static const struct option_spec pbqt_keys[] = {
    {"peers", OPTION_TEXT_LIST, FIELD(peers)},
    {"peer_deviceid", OPTION_COUNT, FIELD(peer_deviceid), .max = 65535},
    {"test_bandwidth", OPTION_FLAG, FIELD(test_bandwidth)},
    {"bidirectional", OPTION_FLAG, FIELD(bidirectional)},
    {"transferbench_test", OPTION_CHOICE, FIELD(transferbench_test), .choices = CHOICES("p2p", "alltoall")},
    {"a2a_num_gpus", OPTION_COUNT, FIELD(max_gpus)},
    {"a2a_mode", OPTION_COUNT, .unrecorded = true},
    {"a2a_direct", OPTION_COUNT, .unrecorded = true},
    {"a2a_local", OPTION_COUNT, .unrecorded = true},
    {"use_remote_read", OPTION_COUNT, .unrecorded = true},
    {},
};

struct rvs_parser {
    const char *path;
    bool ok;
};

#define print_config_warning(parser, node, format, ...) \
    print_notice("%s:%d: warning: " format, (parser)->path, (node)->line __VA_OPT__(, ) __VA_ARGS__)
#define report_config_error(parser, node, format, ...) \
    ((parser)->ok = false, print_notice("%s:%d: " format, (parser)->path, (node)->line __VA_OPT__(, ) __VA_ARGS__))

bool rvs_list_has_number(const struct rvs_list *list, int64_t number)
{
    bool found = list->count == 0;
    LIST_FOR_EACH(list, item)
        found |= *item == number;
    return found;
}

bool rvs_parse_list(const char *text, int64_t min, struct rvs_list *list, struct error *err)
{
    const struct option_spec number = {.type = OPTION_COUNT, .min = (double)min, .max = TIB};
    AUTO_FREE char *copy = xstrdup(text);
    union option_value value;
    if (!strcasecmp(text, "all"))
        return true;
    if (!text[strspn(text, " \t\n,")])
        return raise_usage_error(err, "the value is empty; specify numbers or 'all'");
    for (char *rest = copy, *word; (word = strtok_r(rest, " \t\n,", &rest));) {
        // "51,200,000" would silently become three numbers.
        if (word > copy && text[word - copy - 1] == ',' && strlen(word) == 3 && min > 0)
            return raise_usage_error(
                err, "'%s' is ambiguous; separate numbers with spaces, and omit thousands separators", text);
        if (!option_parse_value(&number, word, &value, err))
            return false;
        if (list->count == MAX_LIST_LENGTH)
            return raise_usage_error(err, "more than %d numbers", MAX_LIST_LENGTH);
        if (list->count == 0 || !rvs_list_has_number(list, value.integer))
            *LIST_APPEND(list) = value.integer;
    }
    return true;
}

[[nodiscard]] static bool parse_key_value(const struct option_spec *key, const struct yaml_tree *value,
                                          struct rvs_action *action, struct error *err)
{
    union option_value parsed;
    bool ok = true;
    if (key->type == OPTION_TEXT_LIST && value->kind == YAML_TREE_LIST && value->count > 0) {
        for (size_t i = 0; ok && i < value->count; i++)
            ok = parse_key_value(key, &value->items[i], action, err);
        return ok;
    }
    if (value->kind != YAML_TREE_SCALAR)
        return raise_usage_error(err, "expected a scalar value");
    if (key->type == OPTION_TEXT_LIST)
        return rvs_parse_list(value->text, (int64_t)key->min, (struct rvs_list *)((char *)action + key->field_offset),
                              err);
    if (key->field_offset == FIELD(link_type) && !strcmp(value->text, "-1"))
        return true;
    ok = option_parse_value(key, value->text, &parsed, err);
    if (ok && !key->unrecorded)
        option_store_value(key, parsed, action);
    return ok;
}

static void parse_action_key(struct rvs_parser *parser, const struct yaml_tree *member, struct rvs_action *action)
{
    struct suggestion suggestion = {.input = member->key};
    struct error err;
    for (auto table = OPTION_TABLES(common_keys, action->module == RVS_PEBB ? pebb_keys : pbqt_keys); *table; table++) {
        for (const struct option_spec *key = *table; key->name; key++) {
            if (!strcmp(key->name, member->key)) {
                if (!parse_key_value(key, member, action, &err))
                    report_config_error(parser, member, "%s: %s", member->key, err.message);
                return;
            }
            suggestion_add_candidate(&suggestion, key->name);
        }
    }
    print_config_warning(parser, member, "%s has no key '%s', so it is ignored%s", action->module_name, member->key,
                         suggestion.best_match ? text_intern_format("; did you mean %s?", suggestion.best_match) : "");
}

static void require_key(struct rvs_parser *parser, const struct yaml_tree *map, const char *key)
{
    if (!yaml_tree_find_member(map, key))
        report_config_error(parser, map, "this action lacks the key '%s'", key);
}

static void validate_key_combination(struct rvs_parser *parser, const struct yaml_tree *map,
                                     const struct rvs_action *action)
{
    const struct yaml_tree *interval = yaml_tree_find_member(map, "log_interval"),
                           *b2b_size = yaml_tree_find_member(map, "b2b_block_size");
    if (!yaml_tree_find_member(map, "device_index"))
        require_key(parser, map, "device");
    if (action->module == RVS_PBQT) {
        require_key(parser, map, "peers");
        require_key(parser, map, "test_bandwidth");
        if (action->test_bandwidth)
            require_key(parser, map, "bidirectional");
    }
    if (interval && action->duration > 0 && action->log_interval > action->duration)
        report_config_error(parser, interval, "log_interval: %lld is longer than the duration, %lld",
                            (long long)action->log_interval, (long long)action->duration);
    if (b2b_size && action->b2b_block_size > 0 && !action->parallel)
        print_config_warning(parser, b2b_size, "b2b_block_size is ignored without 'parallel: true'; use block_size");
    if (action->transfer_method == TRANSFERBENCH && action->executor == EXECUTOR_GFX)
        print_config_warning(parser, map,
                             "TransferBench's gfx executor is not supported; using the driver's copy engines instead");
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void resolve_action_defaults(struct rvs_action *action)
{
    struct rvs_list *sizes = &action->sizes;
    bool transferbench = action->transfer_method == TRANSFERBENCH;
    if (action->parallel && action->b2b_block_size > 0) {
        sizes->count = 0;
        *LIST_APPEND(sizes) = action->b2b_block_size;
    }
    if (sizes->count == 0)
        for (int64_t size = KIB; size <= 512 * MIB; size *= 2)
            *LIST_APPEND(sizes) = size;
    else if (transferbench)
        sizes->count = 1;
    qsort(sizes->items, sizes->count, sizeof *sizes->items, compare_numbers);

    if (transferbench && (action->source_memory == RVS_MEMORY_CPU) != (action->destination_memory == RVS_MEMORY_CPU)) {
        action->host_to_device = action->source_memory == RVS_MEMORY_CPU;
        action->device_to_host = !action->host_to_device;
    }
    action->host_to_device |= !action->device_to_host;
    if (transferbench && action->transferbench_test == ALL_TO_ALL) {
        action->parallel = true;
        action->bidirectional = false; // every ordered pair runs anyway
    } else {
        action->max_gpus = 0;
    }
    if (action->module == RVS_PEBB)
        action->bidirectional = action->host_to_device && action->device_to_host;
    action->repeat_count = MAX(action->repeat_count, 1);
    action->hot_calls = MAX(action->hot_calls, 1);
}

static const char *get_required_text(struct rvs_parser *parser, const struct yaml_tree *map, const char *key)
{
    const struct yaml_tree *member = yaml_tree_find_member(map, key);
    require_key(parser, map, key);
    if (member && !(member->text && *member->text))
        report_config_error(parser, member, "%s: expected a non-empty name", key);
    return member && member->text ? member->text : "";
}

// A misspelt action must not be skipped as another module's. RVS's peqt is one letter from pbqt, so only pebb is
// compared.
static bool is_misspelt_module(const char *name)
{
    struct suggestion suggestion = {.input = name};
    suggestion_add_candidate(&suggestion, "pebb");
    bool is_identifier = true;
    for (const char *cursor = name; *cursor; cursor++)
        is_identifier &= isalnum((unsigned char)*cursor) || *cursor == '_';
    return suggestion.best_match || !is_identifier;
}

static void parse_action(struct rvs_parser *parser, const struct yaml_tree *map, struct rvs_action *action)
{
    *action = (struct rvs_action){
        .name = get_required_text(parser, map, "name"),
        .module_name = get_required_text(parser, map, "module"),
        .link_type = UNSET,
        .wait = 500,
        .duration = 10000,
        .log_interval = 1000,
        .host_to_device = true,
        .device_to_host = true,
        .source_memory = UNSET,
        .destination_memory = UNSET,
    };
    const char *module = action->module_name;
    action->module = !strcasecmp(module, "pebb")                                 ? RVS_PEBB
                     : !strcasecmp(module, "pbqt") || !strcasecmp(module, "pqt") ? RVS_PBQT
                                                                                 : RVS_OTHER;
    if (action->module == RVS_OTHER) {
        if (is_misspelt_module(module))
            report_config_error(parser, map, "module: '%s' is not a module of RVS; iohop runs pebb and pbqt", module);
        return;
    }
    action->test_bandwidth = action->module == RVS_PEBB;
    LIST_FOR_EACH(map, member)
        parse_action_key(parser, member, action);
    validate_key_combination(parser, map, action);
    resolve_action_defaults(action);
}

bool rvs_load_config(const char *path, struct rvs_config *config)
{
    struct error err;
    *config = (struct rvs_config){yaml_tree_load(path, &err)};
    if (!config->tree) {
        error_print(&err);
        return false;
    }
    struct rvs_parser parser = {path, true};
    const struct yaml_tree *root = config->tree, *list = yaml_tree_find_member(root, "actions");
    if (!list || list->kind != YAML_TREE_LIST || list->count == 0 || list->count > MAX_ACTIONS) {
        report_config_error(&parser, list ?: root, "expected 'actions:' and a list of 1 to %d actions", MAX_ACTIONS);
        return false;
    }
    LIST_FOR_EACH(root, member)
        if (member != list)
            print_config_warning(&parser, member, "'%s' belongs to no action, so it is ignored", member->key);
    LIST_FOR_EACH(list, item) {
        if (item->kind == YAML_TREE_MAP)
            parse_action(&parser, item, LIST_APPEND(config));
        else
            report_config_error(&parser, item, "an action is a map of keys, such as 'name: h2d'");
    }
    return parser.ok;
}

void rvs_free_config(struct rvs_config *config)
{
    LIST_FOR_EACH(config, action) {
        free(action->device.items);
        free(action->device_index.items);
        free(action->peers.items);
        free(action->sizes.items);
    }
    free(config->items);
    yaml_tree_free(config->tree);
}
