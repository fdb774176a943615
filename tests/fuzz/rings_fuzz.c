/* rings_fuzz.c: plays profiled processes that write anything to the shared memory. The collector must
 * survive, and its file must open. An input is a list of steps: a byte each for the action, the slot and the
 * number of words, and then the words. */
#include "collector/output/output.h"
#include "collector/sources/rings/members.h"
#include "collector/sources/rings/slots.h"
#include "collector/steps.h"
#include "collector/store/cells.h"
#include "collector/system/poller.h"
#include "common/format/reader.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

enum { SLOTS = 4, NO_PROCESS = 1 << 23 /* Above any pid. */ };
enum action {
    JOIN,
    SEND_HOOKS,
    SEND_SAMPLES,
    POLL,
    CLOSE_SLICE,
    END,
    SPOIL_SLOT,
    SPOIL_ARENA,
    ADD_MODULE,
    ACTIONS
};

static struct shared_slot *slots[SLOTS];

long __real_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);

/* Whatever pid an input names, no other process on the machine is looked at. */
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    return __real_syscall(number, number == SYS_pidfd_open && (pid_t)a != getpid() ? NO_PROCESS : a, b, c, d,
                          e, f);
}

static void start(void)
{
    struct error err;
    struct settings settings = { .modes = MODE_TIME | MODE_ALLOCATIONS | MODE_LOCKS,
                                 .rate_hz = 1000,
                                 .clock = CLOCK_CHOICE_THREAD,
                                 .children = true };
    if (!recording_start(&settings, getpid(), &err))
        abort();
    stacks_start();
    cells_start();
    poller_start();
    for (int i = 0; i < SLOTS; i++)
        slots[i] = mmap(NULL, slot_bytes(&recording.shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                        recording.arena_fd, (off_t)slot_offset(&recording.shared, i));
}

/* With this process's id it lives until it is ended. With another it is dead at once. */
static void join(uint32_t index, uint8_t choice)
{
    struct shared_slot *slot = slots[index];
    slot->leader = choice % (SLOTS + 1);
    slot->process.pid = choice & 64 ? NO_PROCESS + index : (uint32_t)getpid();
    slot->process.parent_pid = choice & 128 ? NO_PROCESS : getpid();
    recording.arena->slot_states[index] = SLOT_READY;
    recording.arena->slots_used = SLOTS;
    slot->order = recording.arena->claims++;
}

static void append(struct ring *ring, uint64_t *data, uint64_t capacity, const uint8_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(&data[ring->head++ % capacity], words + 8 * i, 8);
}

/* The first word says where the others go. */
static void spoil(void *memory, size_t bytes, const uint8_t *words, size_t count)
{
    for (size_t i = 1; i < count; i++)
        memcpy((char *)memory + (words[0] + i - 1) % (bytes / 8) * 8, words + 8 * i, 8);
}

static void add_module(const uint8_t *words, size_t count)
{
    static size_t used;
    struct shared_module *entry = (struct shared_module *)(recording.arena->modules + used);
    size_t bytes = (sizeof *entry + 8 * count + ARENA_MODULE_UNIT - 1) & -ARENA_MODULE_UNIT;
    if (used + bytes > ARENA_MODULE_BYTES)
        return;
    memcpy((void *)entry, words, 8 * count);
    entry->bytes = bytes;
    entry->pid = NO_PROCESS;
    used += bytes;
}

static void poll_members(void)
{
    for (int i = 0; i < SLOTS; i++) {
        slots[i]->process.pid_namespace = 0;
        if (slots[i]->process.pid != (uint32_t)getpid())
            slots[i]->process.pid |= NO_PROCESS;
    }
    step_poll();
}

static void end_all(void)
{
    poll_members();
    array_each(process, &processes)
        if ((*process)->shared)
            process_mark_dead(*process);
    step_poll();
}

static void act(enum action action, uint8_t choice, const uint8_t *words, size_t count)
{
    struct shared_slot *slot = slots[choice % SLOTS];
    if (action == JOIN)
        join(choice % SLOTS, count ? *words : choice % SLOTS);
    else if (action == SEND_HOOKS)
        append(&slot->hooks, slot_hook_words(slot), recording.shared.hook_words, words, count);
    else if (action == SEND_SAMPLES)
        append(&slot->samples, slot_sample_words(slot, &recording.shared), SLOT_SAMPLE_WORDS, words, count);
    else if (action == POLL)
        poll_members();
    else if (action == CLOSE_SLICE)
        step_close_slice(choice & 1);
    else if (action == END)
        end_all();
    else if (action == SPOIL_SLOT)
        spoil(slot, sizeof *slot, words, count);
    else if (action == SPOIL_ARENA)
        spoil(&recording.arena->modes, offsetof(struct arena, slot_states) - offsetof(struct arena, modes),
              words, count);
    else
        add_module(words, count);
}

static void read_back(int fd)
{
    struct error err = { "it has no end" };
    struct record record;
    bool has_end = false;
    lseek(fd, 0, SEEK_SET);
    struct profile_reader *reader = profile_reader_create(fd);
    while (profile_reader_next(reader, &record, &err) == PROFILE_RECORD)
        has_end = record.type == RECORD_END;
    profile_reader_destroy(reader);
    if (!has_end) {
        fprintf(stderr, "the file does not open: %s\n", err.message);
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!recording.arena)
        start();
    int fd = memfd_create("profile", MFD_CLOEXEC);
    struct output *output = output_open(dup(fd), recording.settings.modes);
    for (size_t at = 0, count; at + 3 <= size; at += 3 + 8 * count) {
        count = data[at + 2] < (size - at - 3) / 8 ? data[at + 2] : (size - at - 3) / 8;
        act(data[at] % ACTIONS, data[at + 1], data + at + 3, count);
    }
    end_all();
    step_close_slice(true);
    output_close(output);
    read_back(fd);
    close(fd);
    for (int i = 0; i < SLOTS; i++) {
        memset((void *)slots[i], 0, sizeof *slots[i]);
        recording.arena->slot_states[i] = SLOT_FREE;
    }
    return 0;
}
