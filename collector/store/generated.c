#include "collector/store/generated.h"

#include "collector/store/modules.h"
#include "collector/store/names.h"
#include "collector/store/stacks.h"

struct generated *generated_of(struct jit_owner *owner)
{
    return owner->generated = owner->generated ?: xcalloc(1, sizeof *owner->generated);
}

uint32_t generated_locate(struct jit_owner *owner, uint64_t address)
{
    struct generated *generated = generated_of(owner);
    array_each(copy, &generated->copies)
        if (address >= copy->start && address < copy->end)
            return stack_find_location(copy->module, address - copy->bias);
    if (!owner->module)
        owner->module = module_add_jit(owner->pid, owner->inner_pid);
    int64_t time_ns = recording.start_ns + (int64_t)owner->time_ns;
    uint64_t count = generated->code ? jitcode_count(generated->code, address, time_ns) : 0;
    generated->met++;
    generated->missed += !count;
    /* Neither ever falls, so their sum tells each pair from the others. */
    uint64_t version = (count + generated->era) % SYMBOL_JIT_VERSIONS;
    size_t known = stacks.locations.count;
    uint32_t location = stack_find_location(owner->module, version << SYMBOL_JIT_BITS | address);
    if (location == known)
        array_push(&generated->unnamed, (struct unnamed){ location, owner->time_ns });
    return location;
}

static bool name(struct jitcode *code, const struct unnamed *unnamed)
{
    struct symbol_frame frame;
    uint64_t address = symbol_jit_address(stacks.locations.items[unnamed->location].address);
    if (!jitcode_find(code, address, recording.start_ns + (int64_t)unnamed->time_ns, &frame))
        return false;
    names_give(unnamed->location, frame.file ? SYMBOL_DEBUG : SYMBOL_TABLE, &frame, 1);
    return true;
}

size_t generated_name(struct generated *generated)
{
    size_t before = generated->unnamed.count;
    if (generated->code)
        array_filter(unnamed, &generated->unnamed, !name(generated->code, unnamed));
    return before - generated->unnamed.count;
}

void generated_free(struct jit_owner *owner)
{
    if (!owner->generated)
        return;
    jitcode_destroy(owner->generated->code);
    array_free(&owner->generated->copies);
    array_free(&owner->generated->unnamed);
    free(owner->generated);
    owner->generated = NULL;
}
