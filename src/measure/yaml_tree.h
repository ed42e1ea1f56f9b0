// A YAML file as a tree of scalars, lists and maps, each with its starting line. Scalars stay strings, so that the
// caller decides what "no" or "010" means.
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

constexpr int YAML_MAX_FILE_BYTES = 4 << 20;
constexpr int YAML_MAX_DEPTH = 32;
constexpr int YAML_MAX_NODES = 200000;

enum yaml_tree_kind : uint8_t { YAML_TREE_SCALAR, YAML_TREE_LIST, YAML_TREE_MAP };

struct yaml_tree {
    enum yaml_tree_kind kind;
    int line;   // for a map member, the line of its key
    char *key;  // set for a map member
    char *text; // set for YAML_TREE_SCALAR; empty if the value was omitted
    size_t count;
    struct yaml_tree *items; // list elements or map members, in file order
};

// Accepts UTF-8, or UTF-16 with a byte order mark. Expands aliases and merge keys. Fails with "PATH:LINE: cause" on a
// syntax error, a duplicate key, a second document, or input beyond the limits above. An empty file is an empty scalar.
[[nodiscard]] struct yaml_tree *yaml_tree_load(const char *path, struct error *err);
void yaml_tree_free(struct yaml_tree *tree);

// Returns null if `key` is missing, or if `map` is null or not a map.
const struct yaml_tree *yaml_tree_find_member(const struct yaml_tree *map, const char *key);
