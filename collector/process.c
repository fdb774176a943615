#include "collector/process.h"

#include "collector/cells.h"
#include "collector/output/notes.h"
#include "collector/timers/timers.h"
#include "collector/waiting/locks.h"

struct processes processes;

static uint64_t serials;

struct process *process_create(pid_t pid)
{
    struct process *process = xcalloc(1, sizeof *process);
    process->serial = ++serials;
    process->pid = pid;
    process->pidfd = -1;
    process->start_ns = recording_now();
    process->changed = true;
    for (int space = 0; space < SPACE_COUNT; space++)
        process->heap.spaces[space].blocks.is_sampled = recording.settings.sample_bytes;
    array_push(&processes, process);
    return process;
}

struct process *process_find(pid_t pid)
{
    for (size_t i = processes.count; pid && i--;)
        if (processes.items[i]->pid == pid && !processes.items[i]->is_ended)
            return processes.items[i];
    return NULL;
}

struct thread *thread_create(struct process *process, uint32_t tid)
{
    struct thread *thread = xmalloc(sizeof *thread);
    *thread =
        (struct thread){ .process = process, .serial = ++serials, .tid = tid, .start_ns = process->start_ns };
    array_push(&process->threads, thread);
    return thread;
}

struct thread *process_rest(struct process *process)
{
    if (!process->rest && process->threads.count == 1 && !process->threads_after_sweep &&
        !process->account.children)
        return process->threads.items[0];
    if (!process->rest) {
        process->rest = thread_create(process, 0);
        strcpy(process->rest->name, "[other]");
    }
    return process->rest;
}

static void thread_destroy(struct thread *thread)
{
    cells_release(thread);
    timers_release(thread);
    free(thread);
}

static bool holds_memory(const struct thread *thread)
{
    array_each(id, &thread->cells)
        if (cell_holds_memory(&cells.items[*id]))
            return true;
    return false;
}

void process_sweep_threads(struct process *process)
{
    /* Only when their number has doubled, so that the work stays linear. */
    if (process->threads.count < 2 * process->threads_after_sweep + 64)
        return;
    /* A realloc that is under way may yet put its block back. */
    array_each(slot, &process->slots)
        if ((*slot)->thread && (*slot)->thread->last_freed.cell)
            cells.items[(*slot)->thread->last_freed.cell].thread->is_pinned = true;
    size_t kept = 0;
    array_each(item, &process->threads) {
        struct thread *thread = *item;
        if (!thread->has_left || thread->is_pinned || holds_memory(thread)) {
            thread->is_pinned = false;
            process->threads.items[kept++] = thread;
        } else {
            thread_destroy(thread);
        }
    }
    process->threads.count = process->threads_after_sweep = kept;
}

void process_destroy(struct process *process)
{
    array_each(thread, &process->threads)
        thread_destroy(*thread);
    locks_free(process);
    notes_forget(process);
    array_free(&process->threads);
    array_free(&process->dirty_threads);
    array_free(&process->slots);
    array_free(&process->timer_names);
    free((void *)process->arguments.data);
    free(process);
}
