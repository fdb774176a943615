#include "collector/sources/attached/copies.h"

#include "collector/system/kernel.h"
#include "common/protocol/filter.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

#ifndef PERF_EVENT_IOC_ID /* Linux 3.12, and RHEL 7. */
#define PERF_EVENT_IOC_ID _IOR('$', 7, __u64 *)
#endif

enum {
    LARGEST_RING = 2 << 20,
    SAMPLES_IN_A_RING = 32,
    LEAST_COPY = 8192,
    LARGEST_COPY = 65528, /* A record has a 16-bit size, and the kernel trims this to fit. */
};

/* Those that perf gives, in its order, by their DWARF numbers. */
#ifdef __x86_64__
#define REGISTER_MASK 0xff01ff
static const uint8_t register_numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 };
#define REGISTER_NUMBER(index) register_numbers[index]
#else
#define REGISTER_MASK 0x1ffffffff
#define REGISTER_NUMBER(index) (index)
#endif

struct ring_of_cpu {
    int cpu, fd;
    struct perf_event_mmap_page *head;
};

struct clock {
    int fd;
    uint32_t origin; /* The tid, above a bit that says whether its samples have chains. */
    uint64_t id;
};

struct clocks {
    size_t users;
    ARRAY(struct clock) all;
};

static ARRAY(struct ring_of_cpu) rings;
static ARRAY(struct clocks *) all_clocks;
static size_t ring_bytes;
static struct idmap origins; /* By a clock's id. */
static size_t closed_count;  /* Of those. */
static bool lacks_kernel, is_off;

/* It sends no signal, so it may also tick in the kernel, where that is allowed. */
static int open_clock(pid_t tid, int cpu, bool samples, bool has_chain)
{
    errno = ENOSYS;
    if (!filter_spares(SYS_perf_event_open))
        return -1;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = samples ? recording.shared.period_ns : 0,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                       (has_chain ? PERF_SAMPLE_CALLCHAIN : 0) | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .disabled = !samples || is_off,
        .inherit = samples,
        .exclude_kernel = lacks_kernel,
        .exclude_hv = 1,
        .exclude_callchain_kernel = 1,
        .watermark = 1,
        .wakeup_watermark = 2 * LARGEST_RING,
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = MIN(MAX(ring_bytes / SAMPLES_IN_A_RING, LEAST_COPY), LARGEST_COPY),
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, 0UL);
    if (fd >= 0 || errno != EACCES || lacks_kernel)
        return fd;
    lacks_kernel = true;
    attributes.exclude_kernel = 1;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, 0UL);
}

static void close_rings(void)
{
    array_each(ring, &rings) {
        if (ring->head != MAP_FAILED)
            munmap(ring->head, ring_bytes + getpagesize());
        close(ring->fd);
    }
    rings.count = 0;
}

static bool try_rings(void)
{
    for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        struct ring_of_cpu ring = { cpu, open_clock(0, cpu, false, false), MAP_FAILED };
        if (ring.fd < 0 && errno == ENODEV) /* It is offline. */
            continue;
        if (ring.fd < 0)
            return false;
        ring.head = mmap(NULL, ring_bytes + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
        array_push(&rings, ring);
        if (ring.head == MAP_FAILED) {
            errno = ENOMEM;
            return false;
        }
    }
    return rings.count;
}

/* As large as the limit on locked memory allows. */
static bool open_rings(void)
{
    static int failure;
    if (rings.count || (errno = failure))
        return !failure;
    for (ring_bytes = LARGEST_RING; ring_bytes >= SAMPLES_IN_A_RING / 2 * LEAST_COPY; ring_bytes /= 2) {
        if (try_rings())
            return true;
        failure = errno;
        close_rings();
        if (failure != ENOMEM)
            break;
        failure = 0;
    }
    errno = failure = failure ?: ENOMEM;
    return false;
}

const char *copies_obstacle(pid_t pid)
{
    int fd = open_rings() ? open_clock(pid, -1, false, false) : -1;
    if (fd < 0)
        return errno == ENOMEM ? "perf's buffers need more locked memory (raise `ulimit -l`)"
                               : kernel_explain_perf(errno);
    close(fd);
    return NULL;
}

struct clocks *clocks_create(void)
{
    array_push(&all_clocks, xcalloc(1, sizeof(struct clocks)));
    return clocks_share(all_clocks.items[all_clocks.count - 1]);
}

struct clocks *clocks_share(struct clocks *clocks)
{
    if (clocks)
        clocks->users++;
    return clocks;
}

static void close_from_index(struct clocks *clocks, size_t first)
{
    int failure = errno;
    for (; clocks->all.count > first; closed_count++)
        close(clocks->all.items[--clocks->all.count].fd);
    errno = failure;
}

void clocks_release(struct clocks *clocks)
{
    if (!clocks || --clocks->users)
        return;
    array_filter(other, &all_clocks, *other != clocks);
    close_from_index(clocks, 0);
    array_free(&clocks->all);
    free(clocks);
    if (closed_count < origins.count / 2)
        return;
    idmap_free(&origins);
    closed_count = 0;
    array_each(other, &all_clocks)
        array_each(clock, &(*other)->all)
            *idmap_at(&origins, 0, clock->id) = clock->origin;
}

bool clocks_add(struct clocks *clocks, pid_t tid, bool has_chain)
{
    size_t first = clocks->all.count;
    if (!open_rings())
        return false;
    array_each(ring, &rings) {
        struct clock clock = { open_clock(tid, ring->cpu, true, has_chain), tid << 1 | has_chain, 0 };
        errno = clock.fd > sysconf(_SC_OPEN_MAX) / 4 * 3 ? EMFILE : clock.fd < 0 ? errno : 0;
        bool is_ready = !errno && ioctl(clock.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 &&
                        ioctl(clock.fd, PERF_EVENT_IOC_ID, &clock.id) == 0;
        if (clock.fd >= 0)
            array_push(&clocks->all, clock);
        if (!is_ready) {
            close_from_index(clocks, first);
            return false;
        }
        *idmap_at(&origins, 0, clock.id) = clock.origin;
    }
    return true;
}

void copies_switch(bool is_on)
{
    if (is_off != is_on)
        return;
    is_off = !is_on;
    array_each(clocks, &all_clocks)
        array_each(clock, &(*clocks)->all)
            ioctl(clock->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* Before Linux 4.1 perf has only a clock of its own. The sample that was read soonest shows how that differs
 * from ours, and is slowly forgotten, because the two drift. */
static uint64_t our_time(uint64_t perf_ns)
{
    enum { MOST_DRIFT = 2000 }; /* One part in so many. */
    static int64_t ahead_ns, known_ns;
    int64_t now_ns = (int64_t)recording_now(), seen_ns = now_ns - (int64_t)perf_ns;
    ahead_ns = known_ns ? MIN(ahead_ns + (now_ns - known_ns) / MOST_DRIFT, seen_ns) : seen_ns;
    known_ns = now_ns;
    return recording_clamp(perf_ns + ahead_ns);
}

/* Returns false for a sample with no registers of our kind. */
static bool parse(const uint64_t *word, struct copy *copy)
{
    copy->pid = (pid_t)word[0];
    copy->tid = (pid_t)(word[0] >> 32);
    uint32_t origin = idmap_get(&origins, 0, word[2]);
    if (!origin) /* Its clock has been closed. */
        return false;
    copy->origin = (pid_t)(origin >> 1);
    copy->time_ns = our_time(word[1]);
    word += 3;
    size_t length = origin & 1 ? *word++ : 0, markers = length && *word >= PERF_CONTEXT_MAX;
    copy->stack = (struct stack_copy){ .chain = word + markers, .chain_length = length - markers };
    word += length;
    if (*word++ != PERF_SAMPLE_REGS_ABI_64)
        return false;
    for (int i = 0; i < __builtin_popcountl(REGISTER_MASK); i++)
        *(uintptr_t *)arch_register(&copy->registers, REGISTER_NUMBER(i)) = *word++;
    copy->stack.start = *arch_register(&copy->registers, ARCH_SP);
    copy->stack.bytes = (const uint8_t *)(word + 1);
    copy->stack.size = *word ? word[1 + *word / WORD] : 0;
    return true;
}

static void drain(const struct ring_of_cpu *ring, void (*take)(const struct copy *copy))
{
    static uint64_t whole[(UINT16_MAX + 1) / WORD];
    static struct copy copy;
    const char *data = (const char *)ring->head + getpagesize();
    uint64_t head = __atomic_load_n(&ring->head->data_head, __ATOMIC_ACQUIRE), tail = ring->head->data_tail;
    while (tail != head) {
        const struct perf_event_header *record = (const void *)(data + tail % ring_bytes);
        size_t size = record->size, room = ring_bytes - tail % ring_bytes;
        if (size > room) {
            memcpy(mempcpy(whole, record, room), data, size - room);
            record = (const void *)whole;
        }
        if (record->type == PERF_RECORD_SAMPLE && parse((const uint64_t *)(record + 1), &copy))
            take(&copy);
        __atomic_store_n(&ring->head->data_tail, tail += size, __ATOMIC_RELEASE);
    }
}

/* A wake-up would be paid for by the thread that is sampled, so the rings are polled. */
uint64_t copies_drain(void (*take)(const struct copy *copy))
{
    if (!all_clocks.count)
        return UINT64_MAX;
    array_each(ring, &rings)
        drain(ring, take);
    return recording_now() + recording.shared.period_ns * SAMPLES_IN_A_RING / 4;
}
