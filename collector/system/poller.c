#include "collector/system/poller.h"

#include "collector/system/recording.h"
#include "common/base/array.h"

#include <poll.h>
#include <sys/epoll.h>

enum { STACK_BYTES = 256 << 10 };

static int epoll_fd;
static bool has_thread;
static _Atomic uint32_t is_pending;
static ARRAY(poller_handler *) handlers;

static void *watch(void *unused)
{
    for (;;) {
        poll(&(struct pollfd){ .fd = epoll_fd, .events = POLLIN }, 1, -1);
        is_pending = 1;
        arena_wake_collector(recording.arena);
        while (is_pending)
            futex_wait(&is_pending, 1, 3600 * SECOND);
    }
    return unused;
}

void poller_start(void)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    has_thread = epoll_fd >= 0 && pthread_create(&thread, &attributes, watch, NULL) == 0;
    pthread_attr_destroy(&attributes);
}

bool poller_add(int fd, poller_handler *handler)
{
    array_extend(&handlers, fd + 1);
    handlers.items[fd] = handler;
    return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){ .events = EPOLLIN | EPOLLONESHOT, .data.fd = fd }) == 0;
}

void poller_again(int fd)
{
    epoll_ctl(epoll_fd, EPOLL_CTL_MOD, fd,
              &(struct epoll_event){ .events = EPOLLIN | EPOLLONESHOT, .data.fd = fd });
}

void poller_dispatch(bool always)
{
    if (!always && !is_pending && has_thread)
        return;
    struct epoll_event events[64];
    int count;
    do {
        count = epoll_wait(epoll_fd, events, COUNT_OF(events), 0);
        for (int i = 0; i < count; i++)
            handlers.items[events[i].data.fd](events[i].data.fd);
    } while (count == COUNT_OF(events));
    if (atomic_exchange(&is_pending, 0))
        futex_wake(&is_pending);
}
