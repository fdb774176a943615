#include "collector/store/unused_files.h"

#include "collector/processes/process.h"
#include "collector/store/modules.h"
#include "collector/store/names.h"
#include "collector/system/proc.h"

#define INTERVAL_NS (2 * SECOND)

enum { REST_FACTOR = 500 }; /* A review is followed by a rest at least so many times as long. */

/* Gathers the inodes of the files that the members have mapped. Returns false if some could not be read.
 * Devices are left out: on an overlay, the maps show another one than stat() does. A stranger is a file that
 * is no module's. */
static bool find_mapped(struct idmap *inodes, bool *has_stranger)
{
    struct idmap known = { 0 };
    for (uint32_t id = 1; id <= module_count(); id++)
        *idmap_at(&known, 0, module_get(id)->inode) = true;
    bool is_whole = proc_is_ours();
    array_each(process, &processes) {
        FILE *maps = (*process)->shared ? proc_open((*process)->pid, (*process)->pid, "maps") : NULL;
        bool has_code = false;
        for (struct proc_mapping mapping; maps && proc_next_mapping(maps, &mapping); has_code = true) {
            *idmap_at(inodes, 0, mapping.inode) = true; /* Its code may have been moved to huge pages. */
            *has_stranger |= mapping.is_code && mapping.path && !idmap_get(&known, 0, mapping.inode);
        }
        if (maps)
            fclose(maps);
        is_whole &= has_code || !(*process)->shared;
    }
    idmap_free(&known);
    return is_whole;
}

static void review(bool at_once)
{
    struct idmap inodes = { 0 };
    bool has_stranger = false, is_sure = find_mapped(&inodes, &has_stranger);
    modules_poll();
    for (uint32_t id = 1; id <= module_count() && (is_sure || at_once); id++) {
        const struct module *module = module_get(id);
        if (module->fd < 0 || module->identity.kind == SYMBOL_JIT || idmap_get(&inodes, 0, module->inode))
            continue;
        if (module->is_plugin && has_stranger && !at_once) /* That may be a copy of it, now deleted. */
            continue;
        bool was_unused = module->is_unused;
        module_mark_unused(id);
        if ((was_unused || at_once) && names_close_source(id))
            module_close(id);
    }
    idmap_free(&inodes);
}

void unused_files_review(void)
{
    static uint64_t due_ns = INTERVAL_NS;
    if (recording_now() < due_ns)
        return;
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    review(false);
    due_ns = recording_now() + INTERVAL_NS + REST_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

void unused_files_close(void)
{
    review(true);
}
