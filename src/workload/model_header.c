#include "workload/model_header.h"

#include <inttypes.h>
#include <stdckdint.h>

bool model_header_add_tensor(struct model_header *header, struct tensor_extent tensor, struct error *err)
{
    if (!string_map_add_new_key(&header->tensor_names, tensor.name))
        return raise_usage_error(err, "the tensor name '%.200s' is a duplicate", tensor.name);
    tensor.name = header->tensor_names.keys[header->count];
    *LIST_APPEND(header) = tensor;
    return true;
}

static int compare_tensor_extents(const void *left, const void *right)
{
    const struct tensor_extent *a = left, *b = right;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->size, b->size);
}

bool model_header_validate_extents(struct model_header *header, uint64_t file_size, bool allows_gaps, struct error *err)
{
    SORT_ARRAY(header->items, header->count, compare_tensor_extents);
    uint64_t data_size = file_size - MIN(header->data_offset, file_size), end = 0;
    LIST_FOR_EACH(header, tensor) {
        if (tensor->offset < end)
            return raise_usage_error(err, "the tensors '%.200s' and '%.200s' overlap at data offset %" PRIu64,
                                     tensor[-1].name, tensor->name, tensor->offset);
        if (tensor->offset > end && !allows_gaps)
            return raise_usage_error(err, "there is a gap of %" PRIu64 " bytes before the tensor '%.200s'",
                                     tensor->offset - end, tensor->name);
        if (ckd_add(&end, tensor->offset, tensor->size) || end > data_size)
            return raise_usage_error(err,
                                     "the file is truncated: the tensor '%.200s' has %" PRIu64
                                     " bytes at data offset %" PRIu64 ", but the data ends at %" PRIu64,
                                     tensor->name, tensor->size, tensor->offset, data_size);
    }
    return allows_gaps || end == data_size ||
           raise_usage_error(err, "the last %" PRIu64 " bytes belong to no tensor", data_size - end);
}

void model_header_clear(struct model_header *header)
{
    free(header->items);
    string_map_clear(&header->tensor_names);
}
