#include "profile/sampler/python_layout.h"

#include "base/memory.h"
#include "profile/sampler/procfs.h"

#include <string.h>

constexpr int FIRST_MINOR_VERSION = 9;
constexpr int FIRST_SELF_DESCRIBING_VERSION = 13;

// In the order of struct python_offsets. From 3.13, each value is the position of the offset in _Py_DebugOffsets.
// clang-format off
static const struct python_offsets offsets_by_version[] = {
    {32,  8,   8, 176,  24,   24,  32, 104,   0,  104, 112, 120,  40,   0,   16,  32,  16,  32,  48}, // 3.9
    {32,  8,   8, 176,  24,   24,  32,  96,   0,  104, 112, 120,  40,   0,   16,  32,  16,  32,  48},
    {40, 16,   8, 152,  56,   48,  32,  56,  69,  112, 120, 136,  72, 184,   16,  32,  16,  32,  48},
    {40, 72,   8, 136,  56,    8,   0,  56,  70,  112, 120, 136,  68, 192,   16,  32,  16,  32,  40},
    {40, 72, 168, 192, 184,  232, 240, 248, 264,  280, 288, 304, 312, 344,  520, 528, 552, 544, 560}, // 3.13
    {40, 72, 192, 216, 208,  256, 264, 272, 288,  320, 328, 344, 352, 384,  600, 608, 632, 624, 640},
    {40, 72, 192, 240, 208,  320, 328, 336, 352,  384, 392, 408, 416, 448,  696, 704, 728, 720, 736},
};
// clang-format on

// Py_Version exists from 3.11; the two earlier versions are told apart by functions that they added.
static int find_minor_version(pid_t pid, struct elf_module *module, uint64_t load_bias)
{
    uint64_t symbol = module_find_symbol(module, "Py_Version"), version = 0;
    if (!symbol)
        return module_find_symbol(module, "Py_NewRef") ? 10 : module_find_symbol(module, "PyFrame_GetBack") ? 9 : 0;
    procfs_read_memory(pid, load_bias + symbol, &version, sizeof version);
    return version >> 24 == 3 ? (int)(version >> 16 & 0xff) : 0;
}

static bool resolve_debug_offsets(pid_t pid, struct python_layout *layout)
{
    uint64_t table[128];
    if (procfs_read_memory(pid, layout->runtime, table, sizeof table) != sizeof table ||
        memcmp(table, "xdebugpy", sizeof *table) != 0)
        return false;
    layout->is_free_threaded = table[2];
    uint16_t offsets[sizeof layout->offsets / sizeof(uint16_t)];
    memcpy(offsets, &layout->offsets, sizeof offsets);
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        uint64_t offset = table[offsets[i] / sizeof *table];
        if (offset >
            (i * sizeof *offsets < offsetof(struct python_offsets, thread_next) ? UINT16_MAX : MAX_PYTHON_OFFSET))
            return false;
        offsets[i] = offset;
    }
    memcpy(&layout->offsets, offsets, sizeof offsets);
    return true;
}

struct python_layout python_find_layout(pid_t pid, const struct address_space *space)
{
    for (size_t i = 0; i < space->mapping_count; i++) {
        const struct code_mapping *mapping = &space->mappings[i];
        const char *name = mapping->module ? basename(module_get_path(mapping->module)) : "";
        bool may_be_interpreter = !strncmp(name, "python", strlen("python")) || strstr(name, "libpython");
        uint64_t symbol = may_be_interpreter ? module_find_symbol(mapping->module, "_PyRuntime") : 0;
        if (!symbol)
            continue;
        uint64_t load_bias = mapping->start - mapping_convert_address(mapping, mapping->start);
        int version = find_minor_version(pid, mapping->module, load_bias);
        struct python_layout layout = {load_bias + symbol, mapping->start, .cframe_frame = version == 11 ? 8 : 0};
        if ((size_t)(version - FIRST_MINOR_VERSION) < COUNT_OF(offsets_by_version)) {
            layout.offsets = offsets_by_version[version - FIRST_MINOR_VERSION];
            if (version < FIRST_SELF_DESCRIBING_VERSION || resolve_debug_offsets(pid, &layout))
                layout.minor_version = version;
        }
        return layout;
    }
    return (struct python_layout){};
}

// Both formats are pairs of a byte count and a line increment. In 3.9 the increment applies after those bytes, and in
// 3.10 before them, where -128 marks code without a line.
static int decode_pair_table(int minor_version, const uint8_t *table, size_t size, int line, int64_t offset)
{
    for (size_t i = 0; i + 1 < size && offset >= 0; i += 2) {
        int increment = (int8_t)table[i + 1]; // NOLINT(*signed-char-misuse,cert-str34-c): the format is signed
        offset -= table[i];
        if (minor_version == 9 ? offset >= 0 : increment != INT8_MIN)
            line += increment;
    }
    return line;
}

// An entry starts with a byte that has its top bit set, then a 4-bit form and a count of 2-byte instructions.
static int decode_location_table(const uint8_t *table, size_t size, int line, int64_t offset)
{
    constexpr int ONE_LINE_FORM = 10;
    constexpr int NO_COLUMNS_FORM = 13;
    constexpr int LONG_FORM = 14;
    for (size_t i = 0; i < size && offset >= 0; i++) {
        if (!(table[i] & 0x80))
            continue;
        int form = table[i] >> 3 & 15;
        offset -= INT64_C(2) * ((table[i] & 7) + 1);
        if (form == NO_COLUMNS_FORM || form == LONG_FORM) {
            unsigned value = 0; // 6 bits in each byte, with the sign in the lowest bit
            for (unsigned shift = 0; i + 1 < size && shift < 24 && (!shift || table[i] & 64); shift += 6)
                value |= (table[++i] & 63U) << shift;
            line = CLAMP(line + (value & 1 ? -1 : 1) * (int)(value >> 1), 0, 1 << 30);
        } else if (form >= ONE_LINE_FORM && form < NO_COLUMNS_FORM) {
            line += form - ONE_LINE_FORM;
        }
    }
    return line;
}

int python_decode_line(int minor_version, const uint8_t *table, size_t size, int first_line, int64_t offset)
{
    first_line = CLAMP(first_line, 0, 1 << 30);
    int line = minor_version < 11 ? decode_pair_table(minor_version, table, size, first_line, offset)
                                  : decode_location_table(table, size, first_line, offset);
    return MAX(line, 0);
}
