#include "common/protocol/ring.h"
#include "tests/unit/suite.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { CAPACITY = 8192, WRITERS = 3, EVENTS = 300000 };

struct pipe {
    struct ring ring;
    uint64_t data[CAPACITY];
    struct ring_writer writer;
    struct ring_reader reader;
    uint32_t sent, received;
};

/* Each writer has one for itself and one for its signal handler. */
static struct pipe pipes[WRITERS][2];
static _Thread_local struct pipe *handlers_pipe;
static _Atomic int writing;

static void pipe_open(struct pipe *pipe)
{
    pipe->writer = (struct ring_writer){ .ring = &pipe->ring, .data = pipe->data, .capacity = CAPACITY };
    pipe->reader = (struct ring_reader){ .ring = &pipe->ring, .data = pipe->data, .capacity = CAPACITY };
}

static uint32_t words_of(uint32_t number)
{
    return number % 1000 ? 1 + number % 13 : 1 + number / 7 % (EVENT_MAX_WORDS - 1);
}

static bool send_next(struct pipe *pipe)
{
    uint32_t words = words_of(pipe->sent);
    uint64_t *event = ring_reserve(&pipe->writer, words);
    if (!event && !(event = ring_make_room(&pipe->writer, words)))
        return false;
    for (uint32_t i = 1; i < words; i++)
        event[i] = (uint64_t)pipe->sent << 16 | i;
    event[0] = event_head(EVENT_SAMPLE, words, pipe->sent++);
    ring_commit(&pipe->writer, words);
    return true;
}

/* Returns how many events were wrong. */
static unsigned receive_all(struct pipe *pipe)
{
    unsigned wrong = 0;
    uint64_t end = ring_end(&pipe->reader, atomic_load(&pipe->ring.head)), head;
    for (const uint64_t *event; (event = ring_next(&pipe->reader, end, &head)); pipe->received++) {
        wrong += head != event_head(EVENT_SAMPLE, words_of(pipe->received), pipe->received);
        for (uint32_t i = 1; i < event_words(head); i++)
            wrong += event[i] != ((uint64_t)pipe->received << 16 | i);
    }
    ring_release(&pipe->reader);
    return wrong + pipe->reader.damaged;
}

static void on_signal(int number)
{
    (void)number;
    if (handlers_pipe)
        send_next(handlers_pipe);
}

static void *write_all(void *argument)
{
    struct pipe *own = argument;
    handlers_pipe = own + 1;
    while (own->sent < EVENTS || !*(volatile uint32_t *)&handlers_pipe->sent) {
        uint64_t tail = atomic_load(&own->ring.tail);
        if (!send_next(own))
            ring_wait(&own->writer, tail, SECOND);
    }
    writing--;
    return NULL;
}

START_TEST(writers_and_their_handlers_lose_and_tear_nothing)
{
    sigaction(SIGPROF, &(struct sigaction){ .sa_handler = on_signal }, NULL);
    pthread_t threads[WRITERS];
    writing = WRITERS;
    for (int i = 0; i < WRITERS; i++) {
        pipe_open(&pipes[i][0]);
        pipe_open(&pipes[i][1]);
        ck_assert_int_eq(pthread_create(&threads[i], NULL, write_all, pipes[i]), 0);
    }
    unsigned wrong = 0;
    while (writing)
        for (int i = 0; i < WRITERS; i++) {
            pthread_kill(threads[i], SIGPROF);
            wrong += receive_all(&pipes[i][0]) + receive_all(&pipes[i][1]);
        }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
        for (struct pipe *pipe = pipes[i]; pipe < pipes[i] + 2; pipe++) {
            wrong += receive_all(pipe);
            ck_assert_uint_eq(pipe->received, pipe->sent);
        }
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(full_ring_refuses_until_it_is_read)
{
    static struct pipe pipe;
    pipe_open(&pipe);
    while (send_next(&pipe))
        continue;
    ck_assert_uint_gt(pipe.writer.position, CAPACITY - EVENT_MAX_WORDS);
    ck_assert_uint_eq(receive_all(&pipe), 0);
    ck_assert_uint_eq(pipe.received, pipe.sent);
    ck_assert(send_next(&pipe));
}
END_TEST

START_TEST(slow_writer_keeps_to_the_first_pages)
{
    static struct pipe pipe;
    pipe_open(&pipe);
    for (int i = 0; i < 5000; i++) {
        pipe.writer.lap_start_ns -= SECOND;
        pipe.sent = pipe.received = 7;
        ck_assert(send_next(&pipe));
        ck_assert_uint_eq(receive_all(&pipe), 0);
    }
    ck_assert_uint_eq(pipe.data[CAPACITY / 2], 0);
}
END_TEST

enum { LARGE_CAPACITY = 65536, LARGE_BYTES = LARGE_CAPACITY * sizeof(uint64_t) };

static void pipe_open_large(struct pipe *pipe, _Atomic int64_t *budget)
{
    pipe_open(pipe);
    pipe->reader.data = pipe->writer.data =
        mmap(NULL, LARGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pipe->reader.capacity = pipe->writer.capacity = LARGE_CAPACITY;
    pipe->writer.budget = budget;
}

/* Those that are not 0. */
static unsigned words_in_use(const struct pipe *pipe)
{
    unsigned count = 0;
    for (unsigned i = 0; i < LARGE_CAPACITY; i++)
        count += pipe->writer.data[i] != 0;
    return count;
}

static unsigned fill(struct pipe *pipe)
{
    do
        pipe->writer.lap_start_ns = INT64_MAX; /* It is no slow writer, however long this takes. */
    while (send_next(pipe));
    ck_assert_uint_eq(receive_all(pipe), 0);
    return words_in_use(pipe);
}

START_TEST(rings_share_a_budget_and_an_idle_one_gives_its_part_back)
{
    static struct pipe first, second;
    _Atomic int64_t budget = LARGE_CAPACITY - RING_LEAST_LAP;
    pipe_open_large(&first, &budget);
    pipe_open_large(&second, &budget);
    ck_assert_uint_gt(fill(&first), LARGE_CAPACITY - EVENT_MAX_WORDS);
    ck_assert_uint_le(fill(&second), RING_LEAST_LAP);
    ring_shrink(&first.reader, &budget);
    ck_assert_uint_lt(words_in_use(&first), LARGE_CAPACITY / 2);
    ck_assert_uint_gt(fill(&second), LARGE_CAPACITY - EVENT_MAX_WORDS);
    ck_assert_int_eq(budget, 0);
}
END_TEST

START_TEST(shrinking_under_a_busy_writer_loses_nothing)
{
    _Atomic int64_t budget = LARGE_CAPACITY;
    pipe_open_large(&pipes[0][0], &budget);
    pipes[0][1].sent = 1;
    pthread_t thread;
    writing = 1;
    ck_assert_int_eq(pthread_create(&thread, NULL, write_all, pipes[0]), 0);
    unsigned wrong = 0;
    for (unsigned turn = 0; writing; turn++) {
        wrong += receive_all(pipes[0]);
        if (turn % 16 == 0)
            ring_shrink(&pipes[0][0].reader, &budget);
    }
    pthread_join(thread, NULL);
    ck_assert_uint_eq(wrong + receive_all(pipes[0]), 0);
    ck_assert_uint_eq(pipes[0][0].received, EVENTS);
    ring_shrink(&pipes[0][0].reader, &budget);
    ck_assert_int_eq(budget, LARGE_CAPACITY);
}
END_TEST

TEST_SUITE("ring", rings_share_a_budget_and_an_idle_one_gives_its_part_back,
           shrinking_under_a_busy_writer_loses_nothing, writers_and_their_handlers_lose_and_tear_nothing,
           full_ring_refuses_until_it_is_read, slow_writer_keeps_to_the_first_pages)
