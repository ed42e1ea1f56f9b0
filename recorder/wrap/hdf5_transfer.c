// Computes the size of an HDF5 transfer. Variable-length data counts as its contents, not as its pointers.
#include "wrap/hdf5_query.h"

#include <string.h>

constexpr int MAX_TYPE_NODES = 128;
constexpr int NO_NODE = -1;

// Values of H5T_class_t.
enum hdf5_type_class : int { CLASS_STRING = 3, CLASS_COMPOUND = 6, CLASS_VLEN = 9, CLASS_ARRAY = 10 };

// hvl_t
struct hdf5_sequence {
    size_t length;
    const char *elements;
};

// The parts of a datatype that contain variable-length data, as a tree.
struct type_tree {
    const void *library;
    int node_count;
    struct type_node {
        enum hdf5_type_class class;
        int child, sibling;
        size_t offset, size;
        size_t element_size; // of a sequence or an array
    } nodes[MAX_TYPE_NODES];
    int64_t extra_bytes; // the contents' size less the pointers' size, summed over the visited elements
};

static enum hdf5_type_class get_type_class(const void *library, hid_t type)
{
    return HDF5_FUNCTION(int, H5Tget_class, library, hid_t)(type);
}

static size_t get_type_size(const void *library, hid_t type)
{
    return HDF5_FUNCTION(size_t, H5Tget_size, library, hid_t)(type);
}

static bool may_have_variable_length(const void *library, hid_t type)
{
    enum hdf5_type_class class = get_type_class(library, type);
    return class == CLASS_STRING ? HDF5_FUNCTION(int, H5Tis_variable_str, library, hid_t)(type) > 0
                                 : class == CLASS_COMPOUND || class == CLASS_VLEN || class == CLASS_ARRAY;
}

static int add_type_node(struct type_tree *tree, hid_t memory_type, hid_t file_type);

// HDF5 ignores a member that the file's type lacks, so its pointer may be uninitialized.
static int add_member_node(struct type_tree *tree, hid_t memory_type, hid_t file_type, unsigned index)
{
    const void *library = tree->library;
    auto get_member_type = HDF5_FUNCTION(hid_t, H5Tget_member_type, library, hid_t, unsigned);
    hid_t memory_member = get_member_type(memory_type, index);
    int node = NO_NODE;
    if (may_have_variable_length(library, memory_member)) {
        char *name = HDF5_FUNCTION(char *, H5Tget_member_name, library, hid_t, unsigned)(memory_type, index);
        int file_index = HDF5_FUNCTION(int, H5Tget_member_index, library, hid_t, const char *)(file_type, name);
        HDF5_FUNCTION(int, H5free_memory, library, void *)(name);
        hid_t file_member = file_index >= 0 ? get_member_type(file_type, file_index) : -1;
        node = file_member > 0 ? add_type_node(tree, memory_member, file_member) : NO_NODE;
        hdf5_close_identifier(library, file_member);
    }
    hdf5_close_identifier(library, memory_member);
    if (node != NO_NODE)
        tree->nodes[node].offset =
            HDF5_FUNCTION(size_t, H5Tget_member_offset, library, hid_t, unsigned)(memory_type, index);
    return node;
}

// Returns NO_NODE if the type has a fixed size. A node is added after its children, so the root is the last.
static int add_type_node(struct type_tree *tree, hid_t memory_type, hid_t file_type)
{
    const void *library = tree->library;
    struct type_node node = {get_type_class(library, memory_type), NO_NODE, NO_NODE};
    if (!may_have_variable_length(library, memory_type) || get_type_class(library, file_type) != node.class)
        return NO_NODE;
    node.size = get_type_size(library, memory_type);
    if (node.class == CLASS_COMPOUND) {
        for (int i = HDF5_FUNCTION(int, H5Tget_nmembers, library, hid_t)(memory_type); i-- > 0;) {
            int member = add_member_node(tree, memory_type, file_type, i);
            if (member != NO_NODE) {
                tree->nodes[member].sibling = node.child;
                node.child = member;
            }
        }
    } else if (node.class != CLASS_STRING) {
        auto get_element_type = HDF5_FUNCTION(hid_t, H5Tget_super, library, hid_t);
        hid_t memory_element = get_element_type(memory_type), file_element = get_element_type(file_type);
        node.element_size = get_type_size(library, memory_element);
        node.child = add_type_node(tree, memory_element, file_element);
        hdf5_close_identifier(library, memory_element);
        hdf5_close_identifier(library, file_element);
    }
    bool is_fixed = node.child == NO_NODE && (node.class == CLASS_COMPOUND || node.class == CLASS_ARRAY);
    if (is_fixed || tree->node_count == MAX_TYPE_NODES)
        return NO_NODE;
    tree->nodes[tree->node_count] = node;
    return tree->node_count++;
}

// Members of a packed compound type are unaligned, hence memcpy().
static void add_value_bytes(struct type_tree *tree, const struct type_node *node, const char *value)
{
    if (node->class == CLASS_STRING) {
        const char *text;
        memcpy(&text, value, sizeof text);
        tree->extra_bytes += (int64_t)((text ? strlen(text) : 0) - sizeof text);
    } else if (node->class == CLASS_COMPOUND) {
        for (int member = node->child; member != NO_NODE; member = tree->nodes[member].sibling)
            add_value_bytes(tree, &tree->nodes[member], value + tree->nodes[member].offset);
    } else {
        struct hdf5_sequence sequence = {node->size / node->element_size, value};
        if (node->class == CLASS_VLEN) {
            memcpy(&sequence, value, sizeof sequence);
            sequence.length = sequence.elements ? sequence.length : 0;
            tree->extra_bytes += (int64_t)(sequence.length * node->element_size - sizeof sequence);
        }
        for (size_t i = 0; node->child != NO_NODE && i < sequence.length; i++)
            add_value_bytes(tree, &tree->nodes[node->child], sequence.elements + i * node->element_size);
    }
}

// An H5D_operator_t.
static int visit_element(const void *element, hid_t, unsigned, const uint64_t *, void *context)
{
    struct type_tree *tree = context;
    add_value_bytes(tree, &tree->nodes[tree->node_count - 1], element);
    return 0;
}

// The native connector completes an asynchronous call before it returns.
static bool has_native_connector(const void *library, hid_t object)
{
    char name[16] = "";
    HDF5_FUNCTION(ssize_t, H5VLget_connector_name, library, hid_t, char *, size_t)(object, name, sizeof name);
    return !strcmp(name, "native");
}

// `memory_space` is 0 if the `element_count` elements are contiguous.
static int64_t get_variable_length_bytes(const void *library, const struct hdf5_transfer *transfer, hid_t memory_space,
                                         int64_t element_count)
{
    if (!may_have_variable_length(library, transfer->memory_type) ||
        (transfer->is_async_read && !has_native_connector(library, transfer->object)))
        return 0;
    struct type_tree tree = {library};
    hid_t file_type = transfer->is_attribute ? HDF5_FUNCTION(hid_t, H5Aget_type, library, hid_t)(transfer->object)
                                             : HDF5_FUNCTION(hid_t, H5Dget_type, library, hid_t)(transfer->object);
    int root = add_type_node(&tree, transfer->memory_type, file_type);
    hdf5_close_identifier(library, file_type);
    if (root == NO_NODE)
        return 0;
    auto iterate = HDF5_FUNCTION(int, H5Diterate, library, const void *, hid_t, hid_t, typeof(&visit_element), void *);
    if (memory_space)
        iterate(transfer->data, transfer->memory_type, memory_space, visit_element, &tree);
    for (int64_t i = 0; !memory_space && i < element_count; i++)
        add_value_bytes(&tree, &tree.nodes[root], (const char *)transfer->data + i * tree.nodes[root].size);
    return tree.extra_bytes;
}

// A dataspace that is not an identifier is H5S_ALL, which defaults to the file's selection or the entire object,
// H5S_BLOCK, a contiguous buffer, or H5S_PLIST, a selection that HDF5 has no call to read.
int64_t hdf5_get_transfer_bytes(const void *library, const struct hdf5_transfer *transfer)
{
    PRESERVE_ERRNO;
    hid_t space = transfer->memory_space > SPACE_PLIST ? transfer->memory_space : transfer->file_space, opened = 0;
    if (space == SPACE_PLIST)
        return 0;
    if (space < SPACE_PLIST)
        space = opened = transfer->is_attribute ? HDF5_FUNCTION(hid_t, H5Aget_space, library, hid_t)(transfer->object)
                                                : HDF5_FUNCTION(hid_t, H5Dget_space, library, hid_t)(transfer->object);
    int64_t element_count = HDF5_FUNCTION(int64_t, H5Sget_select_npoints, library, hid_t)(space), bytes = 0;
    if (element_count > 0) {
        bool is_contiguous = transfer->memory_space == SPACE_BLOCK || opened;
        bytes = element_count * (int64_t)get_type_size(library, transfer->memory_type) +
                get_variable_length_bytes(library, transfer, is_contiguous ? 0 : space, element_count);
    }
    hdf5_close_identifier(library, opened);
    return bytes;
}
