/* faults.c: charges page faults, and holds them against the kernel's count and the resident size. */
#include "collector/events/stage.h"
#include "collector/store/cells.h"
#include "collector/store/records.h"
#include "collector/system/proc.h"

#include <sys/param.h>

/* Code and libraries come in several pages at a fault, and seldom add up to more. */
enum { LEAST_UNEXPLAINED = 16 << 20 };

struct account {
    uint64_t settled;        /* Of the kernel's count since the fork. */
    uint64_t resident_bytes; /* What it started with, and all that has been charged since. */
    bool has_faults, has_losses;
};

extern const struct stage faults_analysis;
STAGE_STATE(faults_analysis, process, struct account, account_of)

static bool has_any_faults;

/* A program that was launched with no library is met late, but its faults are kept for it. */
static void on_process_start(struct process *process, struct process *before_exec)
{
    if (!(recording.settings.modes & MODE_FAULTS))
        return;
    struct proc_status status;
    struct account *account = account_of(process);
    *account = (struct account){ process->usage.faults, .resident_bytes = process->base.peak_resident_bytes };
    if (!process->is_attached)
        return;
    if (!process->base.faults)
        account->settled = before_exec ? account_of(before_exec)->settled : 0;
    if (proc_status(process->pid, &status))
        account->resident_bytes = status.resident_bytes;
}

static void on_faults(const struct faults *faults)
{
    struct account *account = account_of(faults->thread->process);
    account->has_faults = has_any_faults = true;
    account->has_losses |= !faults->count;
    account->settled += faults->count;
    if (!faults->stack)
        return;
    account->resident_bytes += faults->bytes;
    cell_touch(cell_at(faults->thread, faults->stack))->values[COLUMN_FAULTS] += faults->bytes;
}

static void charge_rest(struct process *process, enum marker marker, uint64_t bytes)
{
    account_of(process)->resident_bytes += bytes;
    cell_charge_marker(process_rest(process), marker, COLUMN_FAULTS, bytes);
}

static void end_slice(struct process *process, const struct slice *slice)
{
    if (!has_any_faults || !slice->is_aged || !process->has_joined || recording.was_paused)
        return;
    struct account *account = account_of(process);
    uint64_t missing = process->usage.faults - MIN(account->settled, process->usage.faults);
    account->settled += missing;
    if (missing) /* perf lets go of a process that gains privileges. */
        charge_rest(process,
                    account->has_losses   ? MARKER_LOST
                    : account->has_faults ? MARKER_KERNEL
                                          : MARKER_UNSAMPLED,
                    missing * getpagesize());
    if (account->has_losses)
        note_add(NULL, NOTE_TEXT, FILES_OPEN,
                 "the collector fell behind, so some page faults may be under [lost]: raise `ulimit -l`, or "
                 "leave it a CPU");
    account->has_losses = false;

    uint64_t unexplained =
        process->peak_resident_bytes - MIN(account->resident_bytes, process->peak_resident_bytes);
    if (unexplained < MAX(LEAST_UNEXPLAINED, account->resident_bytes / 20))
        return;
    charge_rest(process, MARKER_UNSAMPLED, unexplained);
    note_add(
        NULL, NOTE_TEXT, FILES_OPEN,
        "some faults brought in more pages than perf tells, as for mapped files and multi-size huge pages: "
        "what became resident beyond them is under [unsampled]");
}

const struct stage faults_analysis = {
    .on_process_start = on_process_start,
    .on_faults = on_faults,
    .end_slice = end_slice,
};
