#include "profile/native/demangle_rust.h"

#include "base/text.h"

#include <ctype.h>

constexpr int MAX_DEPTH = 200;
constexpr int MAX_STEP_COUNT = 20000; // back references can describe a name of exponential length
constexpr int LEGACY_HASH_LENGTH = 17;

// After an error, `next` stays at the end of the symbol.
struct rust_parser {
    const char *start, *next;
    int depth, step_count;
    bool failed;
    size_t length;
    char name[1024];
};

struct rust_identifier {
    const char *text;
    size_t length;
};

static void fail_parser(struct rust_parser *parser)
{
    parser->failed = true;
    parser->next += strlen(parser->next);
}

static bool accept_tag(struct rust_parser *parser, char tag)
{
    bool is_present = *parser->next == tag;
    parser->next += is_present;
    return is_present;
}

static char read_tag(struct rust_parser *parser)
{
    if (*parser->next && parser->depth <= MAX_DEPTH && ++parser->step_count <= MAX_STEP_COUNT)
        return *parser->next++;
    fail_parser(parser);
    return '\0';
}

static size_t read_base62(struct rust_parser *parser)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t value = 0, length = strspn(parser->next, digits);
    for (size_t i = 0; i < length; i++)
        value = value * 62 + (strchr(digits, *parser->next++) - digits);
    if (!accept_tag(parser, '_'))
        fail_parser(parser);
    return length ? value + 1 : 0;
}

static void skip_tagged_number(struct rust_parser *parser, char tag)
{
    if (accept_tag(parser, tag))
        read_base62(parser);
}

// In v0, an underscore separates the length from a name that starts with a digit or an underscore.
static struct rust_identifier read_sized_text(struct rust_parser *parser, bool has_separator)
{
    char *end = nullptr;
    size_t length = 0;
    if (!isdigit((unsigned char)*parser->next))
        fail_parser(parser);
    else if (!accept_tag(parser, '0') && (length = strtoul(parser->next, &end, 10)))
        parser->next = end + (has_separator && *end == '_');
    if (strnlen(parser->next, length) < length) {
        fail_parser(parser);
        length = 0;
    }
    parser->next += length;
    return (struct rust_identifier){parser->next - length, length};
}

static struct rust_identifier read_identifier(struct rust_parser *parser)
{
    skip_tagged_number(parser, 's');
    accept_tag(parser, 'u'); // Punycode, which is left encoded
    return read_sized_text(parser, true);
}

static void append_text(struct rust_parser *parser, const char *text, size_t length)
{
    length = MIN(length, sizeof parser->name - 1 - parser->length);
    memcpy(parser->name + parser->length, text, length);
    parser->length += length;
}

static void parse_item(struct rust_parser *parser);

static void skip_item(struct rust_parser *parser)
{
    size_t length = parser->length;
    parse_item(parser);
    parser->length = length;
}

static void skip_list(struct rust_parser *parser)
{
    while (!parser->failed && !accept_tag(parser, 'E'))
        skip_item(parser);
}

static void skip_constant(struct rust_parser *parser)
{
    char tag = read_tag(parser);
    if (tag != 'p')
        read_base62(parser); // a back reference, or the hexadecimal value of the type `tag`
}

static void follow_back_reference(struct rust_parser *parser)
{
    size_t position = parser->next - parser->start, target = read_base62(parser);
    const char *next = parser->next;
    if (target >= position - 1) {
        fail_parser(parser);
        return;
    }
    parser->next = parser->start + target;
    parse_item(parser);
    parser->next = parser->failed ? parser->next : next;
}

// An implementation for another crate's type, or for an unnamed type, is named after its module instead.
static void parse_implementation(struct rust_parser *parser, bool has_trait)
{
    size_t module_start = parser->length;
    skip_tagged_number(parser, 's');
    parse_item(parser);
    size_t type_start = parser->length;
    parse_item(parser);
    char *module = parser->name + module_start, *type = parser->name + type_start;
    size_t type_length = parser->length - type_start;
    size_t crate_length = (char *)(memchr(module, ':', type - module) ?: type) - module;
    bool is_same_crate = type_length > crate_length && !memcmp(module, type, crate_length) && type[crate_length] == ':';
    if (is_same_crate)
        memmove(module, type, type_length);
    parser->length = is_same_crate ? module_start + type_length : type_start;
    if (has_trait)
        skip_item(parser);
}

static void parse_nested_path(struct rust_parser *parser)
{
    bool is_closure_or_shim = isupper((unsigned char)read_tag(parser));
    parse_item(parser);
    struct rust_identifier identifier = read_identifier(parser);
    if (!is_closure_or_shim && identifier.length) {
        append_text(parser, "::", 2);
        append_text(parser, identifier.text, identifier.length);
    }
}

static void skip_function_type(struct rust_parser *parser)
{
    skip_tagged_number(parser, 'G');
    accept_tag(parser, 'U');
    if (accept_tag(parser, 'K') && !accept_tag(parser, 'C'))
        read_identifier(parser);
    skip_list(parser);
    skip_item(parser);
}

static void skip_trait_object(struct rust_parser *parser)
{
    skip_tagged_number(parser, 'G');
    while (!parser->failed && !accept_tag(parser, 'E'))
        for (skip_item(parser); accept_tag(parser, 'p'); skip_item(parser))
            read_identifier(parser);
    skip_tagged_number(parser, 'L');
}

// Parses a path, a type or a generic argument of v0, whose tags are distinct. Only paths produce text.
static void parse_item(struct rust_parser *parser)
{
    char tag = read_tag(parser);
    parser->depth++;
    switch (tag) {
    case 'C':
        struct rust_identifier crate = read_identifier(parser);
        append_text(parser, crate.text, crate.length);
        break;
    case 'N':
        parse_nested_path(parser);
        break;
    case 'M':
    case 'X':
        parse_implementation(parser, tag == 'X');
        break;
    case 'Y': // a trait's default method
        skip_item(parser);
        parse_item(parser);
        break;
    case 'I':
        parse_item(parser);
        [[fallthrough]];
    case 'T':
        skip_list(parser);
        break;
    case 'B':
        follow_back_reference(parser);
        break;
    case 'R':
    case 'Q':
        skip_tagged_number(parser, 'L');
        parse_item(parser);
        break;
    case 'S':
    case 'P':
    case 'O':
        skip_item(parser);
        break;
    case 'A':
        skip_item(parser);
        [[fallthrough]];
    case 'K':
        skip_constant(parser);
        break;
    case 'L':
        read_base62(parser);
        break;
    case 'F':
        skip_function_type(parser);
        break;
    case 'D':
        skip_trait_object(parser);
        break;
    default:
        if (!islower((unsigned char)tag)) // not a primitive type
            fail_parser(parser);
    }
    parser->depth--;
}

static bool is_standard_legacy_path(const char *path)
{
    return !strncmp(path, "std..", 5) || !strncmp(path, "core..", 6) || !strncmp(path, "alloc..", 7);
}

// Reduces the escaped "<&Type<T> as Trait>" to the start of the type's path, or of the trait's if that says more.
static const char *find_legacy_owner(const char *component)
{
    const char *type = component + strlen("_$LT$"), *trait = nullptr;
    for (const char *match = type; (match = strstr(match, "$u20$as$u20$"));)
        trait = match += strlen("$u20$as$u20$");
    while (!strncmp(type, "$RF$", 4) || !strncmp(type, "mut$u20$", 8))
        type += *type == '$' ? 4 : 8;
    bool is_named = type[strcspn(type, ".$")] == '.';
    return trait && (!is_named || (is_standard_legacy_path(type) && !is_standard_legacy_path(trait))) ? trait : type;
}

static void append_legacy_component(struct rust_parser *parser, struct rust_identifier identifier)
{
    AUTO_FREE char *component = xasprintf("%.*s", (int)identifier.length, identifier.text);
    const char *text = !parser->length && !strncmp(component, "_$LT$", 5) ? find_legacy_owner(component) : component;
    if (!strncmp(text, "_$", 2)) // "{{closure}}" or "<impl Trait for Type>"
        return;
    append_text(parser, "::", parser->length ? 2 : 0);
    for (; *text && *text != '$'; text++)
        append_text(parser, *text == '.' ? ":" : text, 1);
}

// A legacy symbol is a C++ nested name whose last component is a hash.
static void parse_legacy_symbol(struct rust_parser *parser)
{
    while (!parser->failed) {
        struct rust_identifier identifier = read_sized_text(parser, false);
        if (identifier.length == LEGACY_HASH_LENGTH && *identifier.text == 'h' && *parser->next == 'E' &&
            strspn(identifier.text + 1, "0123456789abcdef") == LEGACY_HASH_LENGTH - 1)
            return;
        append_legacy_component(parser, identifier);
    }
}

const char *demangle_rust_symbol(const char *symbol)
{
    bool is_v0 = !strncmp(symbol, "_R", 2);
    if (!is_v0 && (strncmp(symbol, "_ZN", 3) != 0 || !strstr(symbol, "17h")))
        return nullptr;
    const char *start = symbol + (is_v0 ? 2 : 3);
    struct rust_parser parser = {start, start};
    (is_v0 ? parse_item : parse_legacy_symbol)(&parser);
    return parser.failed || !parser.length ? nullptr : text_intern_format("%.*s", (int)parser.length, parser.name);
}
