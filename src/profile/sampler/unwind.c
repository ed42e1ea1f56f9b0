#include "profile/sampler/unwind.h"

#include "base/memory.h"
#include "profile/sampler/procfs.h"

#include <string.h>

constexpr int MAX_NATIVE_DEPTH = 96;
constexpr int COPY_STEP_BYTES = 8 << 10;
constexpr int MAX_FRAME_SEARCH_BYTES = 16 << 10;
constexpr uint64_t ADDRESS_MASK = (UINT64_C(1) << 48) - 1; // AArch64 signs return addresses in their upper bits

struct cached_unwind_rule {
    struct unwind_rule rule;
    bool is_valid;
};

// Returns 0 outside the stack.
static uint64_t read_stack_word(struct stack_copy *stack, uint64_t address)
{
    uint64_t offset = address - stack->registers.sp, word = 0;
    if (offset > MAX_STACK_BYTES - sizeof word)
        return 0;
    if (offset + sizeof word > stack->size && stack->pid) {
        size_t missing_size = roundup(offset + sizeof word, COPY_STEP_BYTES) - stack->size;
        size_t copied_size =
            procfs_read_memory(stack->pid, stack->registers.sp + stack->size, stack->bytes + stack->size, missing_size);
        stack->size += copied_size;
        stack->pid = copied_size == missing_size ? stack->pid : 0;
    }
    if (offset + sizeof word <= stack->size)
        memcpy(&word, stack->bytes + offset, sizeof word);
    return word & ADDRESS_MASK;
}

// The kernel shows only the program counter and stack pointer of a blocked thread. Where a rule needs more, this skips
// to the next frame record: a pointer further up the stack, followed by an address in code.
static struct stack_registers find_frame_record(struct stack_copy *stack, const struct address_space *space,
                                                uint64_t sp)
{
    for (uint64_t address = sp; address < sp + MAX_FRAME_SEARCH_BYTES; address += sizeof address) {
        uint64_t fp = read_stack_word(stack, address), pc = read_stack_word(stack, address + sizeof fp);
        if (fp - address - 1 < MAX_STACK_BYTES && address_space_find_code(space, pc))
            return (struct stack_registers){pc, address + 2 * sizeof fp, fp};
    }
    return (struct stack_registers){};
}

static struct stack_registers find_caller_registers(struct stack_copy *stack, const struct address_space *space,
                                                    struct stack_registers callee, struct unwind_rule rule)
{
    if (rule.base == CFA_END_OF_STACK)
        return (struct stack_registers){};
    if (rule.base == CFA_UNKNOWN || (rule.base == CFA_FROM_FP && !callee.fp) ||
        (!rule.return_address_offset && !callee.link))
        return find_frame_record(stack, space, callee.sp);
    uint64_t cfa = (rule.base == CFA_FROM_SP ? callee.sp : callee.fp) + rule.cfa_offset;
    return (struct stack_registers){
        rule.return_address_offset ? read_stack_word(stack, cfa + rule.return_address_offset)
                                   : callee.link & ADDRESS_MASK,
        cfa,
        rule.fp_offset && cfa + rule.fp_offset >= callee.sp ? read_stack_word(stack, cfa + rule.fp_offset) : callee.fp};
}

uint32_t unwind_native_stack(struct stack_copy *stack, const struct address_space *space, struct unwind_cache *cache,
                             struct sample_set *set, enum unwind_end *end)
{
    uint32_t frames[MAX_NATIVE_DEPTH];
    size_t depth = 0;
    *end = UNWIND_FINISHED;
    for (struct stack_registers registers = stack->registers; registers.pc && depth < MAX_NATIVE_DEPTH;) {
        uint64_t address = registers.pc - (depth > 0); // a return address may be past the end of its function
        const struct code_mapping *mapping = address_space_find_code(space, address);
        if (!mapping || !mapping->module) {
            *end = mapping ? UNWIND_IN_GENERATED_CODE : UNWIND_IN_UNKNOWN_MAPPING;
            break;
        }
        struct sampled_frame frame = {.module = sample_set_add_string(set, module_get_path(mapping->module)),
                                      .offset = mapping_convert_address(mapping, address)};
        uint32_t index = frames[depth++] = sample_set_add_frame(set, frame);
        while (cache->count <= index)
            (void)APPEND(cache->rules, cache->count);
        if (!cache->rules[index].is_valid)
            cache->rules[index] =
                (struct cached_unwind_rule){module_find_unwind_rule(mapping->module, frame.offset), true};
        registers = find_caller_registers(stack, space, registers, cache->rules[index].rule);
    }
    return sample_set_add_stack(set, frames, depth);
}
