/* monitor.h: the collector's end of one monitor's process. */
#pragma once

#include "collector/analyses/monitors/wire.h"
#include "common/base/array.h"
#include "common/base/error.h"

#include <sys/types.h>

struct monitor {
    char *name;
    pid_t pid;   /* 0: it has been waited for. */
    bool is_fed; /* It takes more events. */
    int result_fd, errors_fd;
    struct wire *wire;
    uint32_t head, woken_head; /* Our own copy, and what it was when the monitor was last woken. */

    ARRAY(struct wire_record) backlog; /* What the ring had no room for, from `sent` on. */
    size_t sent;

    uint64_t progress; /* Changes as it goes from call to call. */
    int64_t progress_ns, naming_ns;
    char *fault; /* NULL: none so far. */
    bool is_noted;
};

bool monitor_open(struct monitor *monitor, const char *file, const char *collector, struct error *err);

/* Waits only while the backlog is at its limit, and gives up on a monitor that then makes no room. */
void monitor_send(struct monitor *monitor, const struct wire_record *records, size_t count);

/* Sends what there is room for by now, and ends a monitor that hangs. */
void monitor_tend(struct monitor *monitor);

/* Ends its events, and waits until it has ended or hangs. */
void monitor_wait(struct monitor *monitor);
