#include "collector/outside/perf.h"

#include "collector/system/kernel.h"
#include "common/protocol/filter.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

#ifndef PERF_EVENT_IOC_ID /* Linux 3.12, and RHEL 7. */
#define PERF_EVENT_IOC_ID _IOR('$', 7, __u64 *)
#endif

enum { SMALLEST_RING = 128 << 10, NEARLY_FULL = 16 << 10 };

/* The DWARF number of a bit in perf's mask. */
#ifdef __x86_64__
static const uint8_t register_numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16, [16] = 8, 9, 10, 11, 12, 13, 14, 15 };
#define REGISTER_NUMBER(bit) register_numbers[bit]
#else
#define REGISTER_NUMBER(bit) (bit)
#endif

static enum { CLOCK_UNTRIED, CLOCK_OURS, CLOCK_PERFS } event_clock; /* A ring and its events must agree. */

static int open_with_clock(struct perf_event_attr attributes, pid_t tid, int cpu)
{
    struct perf_event_attr timed = attributes;
    perf_set_clock(&timed, CLOCK_MONOTONIC);
    if (event_clock != CLOCK_PERFS) {
        int fd = (int)syscall(SYS_perf_event_open, &timed, tid, cpu, -1, 0UL);
        event_clock = fd >= 0 ? CLOCK_OURS : event_clock;
        if (event_clock == CLOCK_OURS || errno != EINVAL)
            return fd;
        event_clock = CLOCK_PERFS;
    }
    return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, 0UL);
}

/* It may also fire in the kernel, where that is allowed. */
static int open_event(struct perf_event_attr attributes, pid_t tid, int cpu)
{
    static bool lacks_kernel;
    errno = ENOSYS;
    if (!filter_spares(SYS_perf_event_open))
        return -1;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.size = sizeof attributes;
    attributes.exclude_kernel = lacks_kernel;
    attributes.exclude_hv = attributes.exclude_callchain_kernel = 1;
    int fd = open_with_clock(attributes, tid, cpu);
    if (fd >= 0 || errno != EACCES || lacks_kernel)
        return fd;
    lacks_kernel = true;
    attributes.exclude_kernel = 1;
    return open_with_clock(attributes, tid, cpu);
}

static int open_idle(uint32_t wakeup_bytes, pid_t tid, int cpu)
{
    return open_event((struct perf_event_attr){ .config = PERF_COUNT_SW_TASK_CLOCK,
                                                .disabled = 1,
                                                .watermark = 1,
                                                .wakeup_watermark = wakeup_bytes },
                      tid, cpu);
}

static void close_rings(struct perf_rings *rings)
{
    array_each(ring, &rings->all) {
        if (ring->head != MAP_FAILED)
            munmap(ring->head, rings->bytes + getpagesize());
        close(ring->fd);
    }
    rings->all.count = 0;
}

static bool try_rings(struct perf_rings *rings)
{
    for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        struct perf_ring ring = { cpu, open_idle(rings->wakeup_bytes, 0, cpu), MAP_FAILED };
        if (ring.fd < 0 && errno == ENODEV) /* It is offline. */
            continue;
        if (ring.fd < 0)
            return false;
        ring.head = mmap(NULL, rings->bytes + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
        array_push(&rings->all, ring);
        if (ring.head == MAP_FAILED) {
            errno = ENOMEM;
            return false;
        }
    }
    return rings->all.count;
}

/* As large as the limit on locked memory allows. */
bool perf_open_rings(struct perf_rings *rings)
{
    if (rings->all.count || (errno = rings->failure))
        return !rings->failure;
    for (; rings->bytes >= SMALLEST_RING; rings->bytes /= 2) {
        if (try_rings(rings))
            return true;
        rings->failure = errno;
        close_rings(rings);
        if (rings->failure != ENOMEM)
            break;
        rings->failure = 0;
    }
    errno = rings->failure = rings->failure ?: ENOMEM;
    return false;
}

const char *perf_obstacle(struct perf_rings *rings, pid_t pid)
{
    int fd = !rings || perf_open_rings(rings) ? open_idle(0, pid, -1) : -1;
    if (fd < 0)
        return errno == ENOMEM ? "perf's buffers need more locked memory (raise `ulimit -l`)"
                               : kernel_explain_perf(errno);
    close(fd);
    return NULL;
}

int perf_open_sampler(struct perf_event_attr attributes, pid_t tid, const struct perf_ring *ring,
                      uint64_t *id)
{
    attributes.sample_type |=
        PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.inherit = 1;
    int fd = open_event(attributes, tid, ring->cpu);
    if (fd < 0)
        return -1;
    bool is_spare = fd <= sysconf(_SC_OPEN_MAX) / 4 * 3;
    if (is_spare && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 &&
        ioctl(fd, PERF_EVENT_IOC_ID, id) == 0)
        return fd;
    int failure = is_spare ? errno : EMFILE;
    close(fd);
    errno = failure;
    return -1;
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

const uint64_t *perf_parse(const uint64_t *words, bool has_chain, uint64_t registers, struct copy *copy)
{
    copy->pid = (pid_t)words[0];
    copy->tid = (pid_t)(words[0] >> 32);
    copy->time_ns = event_clock == CLOCK_OURS ? recording_time((int64_t)words[1]) : our_time(words[1]);
    const uint64_t *word = words + 3;
    size_t length = has_chain ? *word++ : 0, markers = length && *word >= PERF_CONTEXT_MAX;
    copy->stack = (struct stack_copy){ .chain = word + markers, .chain_length = length - markers };
    word += length;
    if (*word++ != PERF_SAMPLE_REGS_ABI_64)
        return NULL;
    for (; registers; registers &= registers - 1)
        *(uintptr_t *)arch_register(&copy->registers, REGISTER_NUMBER(__builtin_ctzl(registers))) = *word++;
    copy->stack.start = *arch_register(&copy->registers, ARCH_SP);
    copy->stack.bytes = (const uint8_t *)(word + 1);
    copy->stack.size = *word ? word[1 + *word / WORD] : 0;
    return word + (*word ? 2 + *word / WORD : 1);
}

bool perf_drain(const struct perf_rings *rings, void (*take)(uint64_t id, const uint64_t *words))
{
    static uint64_t whole[(UINT16_MAX + 1) / WORD];
    bool was_full = false;
    array_each(ring, &rings->all) {
        const char *data = (const char *)ring->head + getpagesize();
        uint64_t head = __atomic_load_n(&ring->head->data_head, __ATOMIC_ACQUIRE),
                 tail = ring->head->data_tail;
        was_full |= head - tail > rings->bytes - NEARLY_FULL;
        while (tail != head) {
            const struct perf_event_header *record = (const void *)(data + tail % rings->bytes);
            size_t size = record->size, room = rings->bytes - tail % rings->bytes;
            if (size > room) {
                memcpy(mempcpy(whole, record, room), data, size - room);
                record = (const void *)whole;
            }
            const uint64_t *words = (const uint64_t *)(record + 1);
            if (record->type == PERF_RECORD_SAMPLE)
                take(words[2], words);
            was_full |= record->type == PERF_RECORD_LOST;
            tail += size;
            /* Seldom, because the kernel writes to the same cache line for each record. */
            if (tail == head || tail / NEARLY_FULL != (tail - size) / NEARLY_FULL)
                __atomic_store_n(&ring->head->data_tail, tail, __ATOMIC_RELEASE);
        }
    }
    return was_full;
}
