#include "collector/sources/faults/faults.h"

#include "collector/sources/faults/sites.h"
#include "collector/store/records.h"
#include "collector/system/kernel.h"
#include "collector/system/poller.h"
#include "collector/system/proc.h"

#include <errno.h>
#include <sys/ioctl.h>

enum {
    SAMPLE_PAGE_SIZE = 1 << 22, /* PERF_SAMPLE_DATA_PAGE_SIZE, of Linux 5.11. */
    LARGEST_RING = 4 << 20,
    WAKEUP_BYTES = 96 << 10,
    HASTE_NS = 100 * MILLISECOND, /* After a stack, the rings are polled for so long. */
    MOST_EARLY = 1 << 15,
    MOST_EARLY_COPIES = 1 << 10,
    THREAD_WAIT_NS = 25 * MILLISECOND, /* For it to become known. */
    PROCESS_WAIT_NS = SECOND,
};

/* These fire when a fault has been served, as the kernel's own counts go up, so the page has its size. */
static const struct kind {
    uint32_t config, period, stack_bytes;
    uint64_t registers;
} kinds[] = {
    { PERF_COUNT_SW_PAGE_FAULTS_MIN, 1, WORD, PERF_FEW_REGISTERS },
    { PERF_COUNT_SW_PAGE_FAULTS_MIN, 31, 8192, PERF_ALL_REGISTERS }, /* A prime keeps step with few loops. */
    { PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1, 8192, PERF_ALL_REGISTERS },
};

static struct perf_rings rings = { .bytes = LARGEST_RING, .wakeup_bytes = WAKEUP_BYTES };
static ARRAY(int) descriptors;
static struct idmap origins; /* By an event's id: the tid, above two bits for the kind. */
static bool lacks_sizes, is_off;
static uint64_t haste_until_ns;

/* A fault whose thread or program is not known yet. */
struct early {
    struct fault fault;
    struct copy *copy; /* Followed by its stack. May be NULL. */
};

static ARRAY(struct early) early;
static size_t early_copies;
static struct idmap dropped; /* The pids of those that could wait no longer. */

/* For one drain. */
static uint64_t drains, drained_ns;
static bool is_last; /* No fault may wait for its thread. */
static struct process *ending;
static struct thread *latest;

STAGE_STATE(faults_source, process, uint64_t, last_drain_of)

static bool open_kind(pid_t tid, const struct kind *kind, const struct perf_ring *ring)
{
    struct perf_event_attr attributes = { .config = kind->config,
                                          .sample_period = kind->period,
                                          .sample_type = lacks_sizes ? 0 : SAMPLE_PAGE_SIZE,
                                          .sample_regs_user = kind->registers,
                                          .sample_stack_user = kind->stack_bytes };
    uint64_t id;
    int fd = perf_open_sampler(attributes, tid, ring, &id);
    if (fd < 0 && errno == EINVAL && !descriptors.count) {
        lacks_sizes = true;
        attributes.sample_type = 0;
        fd = perf_open_sampler(attributes, tid, ring, &id);
    }
    if (fd < 0)
        return errno == ESRCH;
    array_push(&descriptors, fd);
    *idmap_at(&origins, 0, id) = tid << 2 | (kind - kinds);
    return true;
}

static const char *follow_thread(pid_t tid)
{
    array_each(ring, &rings.all)
        for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
            if (!open_kind(tid, kind, ring))
                return errno == EMFILE ? "there are too few descriptors for perf (raise `ulimit -n`)"
                                       : kernel_explain_perf(errno);
    return NULL;
}

/* A thread may start while the others' events are being opened, so they are listed twice. */
static const char *follow_threads(pid_t pid)
{
    static pid_list tids;
    struct idmap followed = { 0 };
    const char *obstacle = NULL;
    for (int scan = 0; scan < 2; scan++) {
        proc_list(&tids, pid);
        if (!tids.count)
            array_push(&tids, pid);
        array_each(tid, &tids)
            if (!obstacle && !(*idmap_at(&followed, 0, *tid))++)
                obstacle = follow_thread(*tid);
    }
    idmap_free(&followed);
    return obstacle;
}

void faults_follow(pid_t pid)
{
    if (!(recording.settings.modes & MODE_FAULTS))
        return;
    bool is_first = !rings.all.count;
    if (is_first && recording.settings.modes & MODES_SAMPLED) /* The clocks may need locked memory too. */
        rings.bytes = LARGEST_RING / 2;
    const char *obstacle = perf_open_rings(&rings) ? follow_threads(pid) : perf_obstacle(&rings, pid);
    if (obstacle)
        note_text(NULL, "%spage faults were not recorded: %s%s", descriptors.count ? "some " : "", obstacle,
                  strstr(obstacle, "ulimit") ? ""
                                             : "; allow perf (kernel.perf_event_paranoid of 2 or less; in a "
                                               "container, --cap-add PERFMON), or use `-m allocations`");
    for (size_t i = 0; is_first && i < rings.all.count; i++)
        poller_add(rings.all.items[i].fd, poller_again);
}

static void on_attach(struct shared_process *shared, bool was_running)
{
    if (was_running)
        faults_follow((pid_t)shared->pid);
}

/* NULL if it may yet become known. */
static struct thread *find_thread(const struct fault *fault)
{
    if (latest && latest->tid == (uint32_t)fault->tid && latest->process->pid == fault->pid)
        return latest;
    struct process *process = ending && ending->pid == fault->pid ? ending : process_find(fault->pid);
    if (!process || !process->shared ||
        (process->shared->ending == ENDING_EXEC && fault->time_ns > recording_time(process->shared->end_ns)))
        return NULL;
    *last_drain_of(process) = drains;
    for (size_t i = process->is_foreign ? 0 : process->threads.count; i--;)
        if (process->threads.items[i]->tid == (uint32_t)fault->tid)
            return process->shared->ending == ENDING_EXEC ? process->threads.items[i]
                                                          : (latest = process->threads.items[i]);
    return process->is_foreign || process == ending || is_last || drained_ns > fault->time_ns + THREAD_WAIT_NS
               ? process_rest(process)
               : NULL;
}

static bool deliver(const struct fault *fault, const struct copy *copy)
{
    struct thread *thread = find_thread(fault);
    if (!thread)
        return false;
    /* Until the library has joined, its faults cannot be told from the loader's. */
    if (!thread->process->is_attached && fault->time_ns < thread->process->joined_ns)
        return true;
    /* A thread that started while events were being opened may have two of each. */
    struct sites *sites = sites_of(thread);
    sites->origin = sites->origin ?: fault->origin;
    if (sites->origin == fault->origin || thread->tid != (uint32_t)fault->tid)
        sites_take(thread, fault, copy);
    return true;
}

static void hold(const struct fault *fault, const struct copy *copy)
{
    if (early.count == MOST_EARLY) {
        *idmap_at(&dropped, 0, fault->pid) = true;
        return;
    }
    struct copy *kept = NULL;
    if (copy && early_copies < MOST_EARLY_COPIES) {
        kept = xmemdup(copy, sizeof *copy, sizeof *copy + copy->stack.size);
        kept->stack.bytes = memcpy(kept + 1, copy->stack.bytes, copy->stack.size);
        early_copies++;
    }
    array_push(&early, (struct early){ *fault, kept });
}

static void take(uint64_t id, const uint64_t *words)
{
    static struct copy copy;
    uint32_t origin = idmap_get(&origins, 0, id);
    const struct kind *kind = &kinds[origin & 3];
    const uint64_t *page_bytes = origin ? perf_parse(words, false, kind->registers, &copy) : NULL;
    if (!page_bytes)
        return;
    struct fault fault = { copy.pid,
                           copy.tid,
                           (pid_t)(origin >> 2),
                           copy.time_ns,
                           *arch_register(&copy.registers, ARCH_PC),
                           .sp = copy.stack.start };
    if (copy.stack.size >= WORD)
        memcpy(&fault.top, copy.stack.bytes, WORD);
    if (kind->period == 1)
        fault.bytes = !lacks_sizes && *page_bytes ? *page_bytes : (uint64_t)getpagesize();
    bool has_stack = kind->stack_bytes > WORD;
    if (has_stack)
        haste_until_ns = drained_ns + HASTE_NS;
    if (!deliver(&fault, has_stack ? &copy : NULL))
        hold(&fault, has_stack ? &copy : NULL);
}

static bool still_waits(const struct early *held)
{
    bool is_delivered = deliver(&held->fault, held->copy);
    if (!is_delivered && drained_ns < held->fault.time_ns + PROCESS_WAIT_NS)
        return true;
    if (!is_delivered)
        *idmap_at(&dropped, 0, held->fault.pid) = true;
    early_copies -= held->copy != NULL;
    free(held->copy);
    return false;
}

static void tell_loss(struct process *process)
{
    STAGES(on_faults, &(struct faults){ .thread = process_rest(process) });
}

static void drain(bool is_whole)
{
    is_last = is_whole;
    drains++;
    drained_ns = recording_now();
    latest = NULL;
    array_filter(held, &early, still_waits(held));
    if (perf_drain(&rings, take))
        array_each(process, &processes)
            if (*last_drain_of(*process) == drains)
                tell_loss(*process);
}

static bool is_awaited(const struct process *process)
{
    return process->shared && atomic_load(&process->shared->awaits_faults);
}

static bool poll_faults(void)
{
    static ARRAY(struct process *) waiting;
    if (!(recording.settings.modes & MODE_FAULTS))
        return false;
    waiting.count = 0;
    array_each(process, &processes)
        if (is_awaited(*process)) {
            array_push(&waiting, *process);
            if ((*process)->target) /* There will be no later chance. */
                (*process)->target->next_maps_ns = 0;
        }
    drain(false);
    array_each(process, &waiting) {
        atomic_store(&(*process)->shared->awaits_faults, false);
        futex_wake(&(*process)->shared->awaits_faults);
    }
    return false;
}

static int64_t longest_sleep_ns(void)
{
    return haste_until_ns && recording_now() < haste_until_ns ? MILLISECOND : INT64_MAX;
}

static void flush(struct process *process, bool is_whole)
{
    if (idmap_get(&dropped, 0, process->pid) && process->has_joined) {
        *idmap_at(&dropped, 0, process->pid) = false;
        tell_loss(process);
    }
    for (size_t i = 0; i < process->threads.count; i++)
        sites_flush(process->threads.items[i], is_whole || process->threads.items[i]->has_left);
}

static void on_process_end(struct process *process, const struct process_end *unused)
{
    (void)unused;
    if (!descriptors.count)
        return;
    ending = process;
    drain(false);
    ending = NULL;
    flush(process, true);
}

/* The kernel's count has just been read. All that it includes must be sent before the two are compared. */
static void end_slice(struct process *process, const struct slice *slice)
{
    if (!descriptors.count || process->is_ended)
        return;
    if (slice->is_aged)
        drain(true);
    flush(process, slice->is_aged);
}

static void on_modes(struct process *unused)
{
    (void)unused;
    if (is_off == !recording.modes)
        return;
    is_off = !recording.modes;
    array_each(fd, &descriptors)
        ioctl(*fd, is_off ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static void keep(struct process *process)
{
    array_each(thread, &process->threads)
        if (sites_of_if_any(*thread))
            array_each(site, &sites_of(*thread)->all)
                stack_keep(site->stack);
}

const struct stage faults_source = {
    .poll = poll_faults,
    .longest_sleep_ns = longest_sleep_ns,
    .on_attach = on_attach,
    .on_process_end = on_process_end,
    .on_modes = on_modes,
    .end_slice = end_slice,
    .keep = keep,
    .free_thread = sites_forget,
};
