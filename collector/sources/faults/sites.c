#include "collector/sources/faults/sites.h"

#include "collector/outside/tables.h"
#include "collector/outside/walk.h"

enum {
    MOST_SITES = 1 << 14,
    FRESH_NS = 3 * MILLISECOND, /* An interpreter's frames are in no copy, and are read as they are by now. */
};

static bool is_ours(struct target *target, uint64_t pc)
{
    const struct code *code = pc ? target_code(target, pc, false) : NULL;
    return code && code->module && module_get(code->module)->is_ours;
}

/* Our frames further out prove nothing: the program's malloc() has one too. */
static void send_waiting(struct thread *thread, struct site *site)
{
    struct target *target = thread->process->target;
    uint32_t stack = site->stack;
    if (target && (is_ours(target, site->pc) || is_ours(target, site->caller))) {
        stack = 0;
    } else if (!stack && target && target_code(target, site->pc, false)) {
        stack = stack_add_marker(0, MARKER_TRUNCATED);
        stack = site->caller ? walk_add_frame(target, stack, site->caller - 1) : stack;
        stack = walk_add_frame(target, stack, site->pc);
    } else if (!stack) {
        stack = stack_add_marker(0, MARKER_UNSAMPLED);
    }
    STAGES(on_faults, &(struct faults){ thread, stack, site->count, site->bytes });
    site->count = site->bytes = 0;
}

void sites_flush(struct thread *thread, bool is_whole)
{
    struct sites *sites = sites_of_if_any(thread);
    if (!sites || !sites->some_wait)
        return;
    sites->some_wait = false;
    array_each(site, &sites->all) {
        if (site->count && (site->stack || is_whole))
            send_waiting(thread, site);
        sites->some_wait |= site->count != 0;
    }
}

void sites_forget(struct thread *thread)
{
    struct sites *sites = sites_of_if_any(thread);
    if (sites) {
        array_free(&sites->all);
        idmap_free(&sites->indexes);
    }
}

static uint64_t find_caller(struct target *target, const struct fault *fault)
{
    if (!ARCH_CALL_WORDS || !target)
        return 0;
    union rule rule = target_rule(target, fault->pc + 1, true);
    return rule.kind == RULE_OFFSET && !rule.from_fp && rule.cfa_words == 1 ? fault->top : 0;
}

static struct site *find_site(struct thread *thread, struct target *target, const struct fault *fault)
{
    struct sites *sites = sites_of(thread);
    if (sites->all.count == MOST_SITES) {
        sites_flush(thread, true);
        sites_forget(thread);
    }
    uint64_t caller = find_caller(target, fault);
    uint32_t *index = idmap_at(&sites->indexes, (uint32_t)fault->sp, fault->pc + caller * 0xd6e8feb86659fd93);
    if (!*index) {
        array_push(&sites->all, (struct site){ .pc = fault->pc, .caller = caller });
        *index = sites->all.count;
    }
    return &sites->all.items[*index - 1];
}

/* Returns 0 if the site's earlier stack is the better one. */
static uint32_t walk_copy(struct thread *thread, const struct site *site, const struct copy *copy)
{
    struct target *target = thread->process->target;
    struct interpreted_thread *kept = &sites_of(thread)->interpreted;
    bool is_interpreted =
        thread->process->is_attached ? interpreter_find(target) : thread->process->shared->runtime != 0;
    bool is_fresh = recording_now() < copy->time_ns + FRESH_NS && thread->tid == (uint32_t)copy->tid;
    if (is_interpreted && !is_fresh && site->stack)
        return 0;
    target_begin(target, copy->tid, copy->stack);
    if (is_interpreted && is_fresh && interpreter_walk(target, thread, kept))
        interpreter_describe(target, thread, kept);
    else
        interpreter_skip();
    return walk_sample(target, &copy->registers);
}

void sites_take(struct thread *thread, const struct fault *fault, const struct copy *copy)
{
    struct target *target = target_open(thread->process, fault->tid);
    struct site *site = find_site(thread, target, fault);
    site->count += fault->bytes != 0;
    site->bytes += fault->bytes;
    sites_of(thread)->some_wait = true;
    if (!copy || !target)
        return;
    site->stack = walk_copy(thread, site, copy) ?: site->stack;
    if (site->stack && site->count)
        send_waiting(thread, site);
}
