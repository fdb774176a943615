#include "collector/system/task.h"

#include "collector/system/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_BYTES = 256 };

static bool read_text(const struct task *task, int *kept, const char *name, char *text)
{
    int fd = *kept;
    if (fd < 0) {
        snprintf(text, TEXT_BYTES, "/proc/%d/task/%d/%s", task->pid, task->tid, name);
        fd = open(text, O_RDONLY | O_CLOEXEC);
        if (fd < 0) {
            *strrchr(text, '/') = '\0';
            int cause = errno;
            errno = access(text, F_OK) == 0 ? cause : ESRCH;
            return false;
        }
        *kept = fd < sysconf(_SC_OPEN_MAX) / 2 ? fd : -1;
    }
    ssize_t size = pread(fd, text, TEXT_BYTES - 1, 0);
    if (*kept < 0)
        close(fd);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

bool task_read_counts(struct task *task, struct task_counts *counts)
{
    char text[TEXT_BYTES], *at;
    if (!read_text(task, &task->counts_fd, "schedstat", text))
        return false;
    counts->running_ns = strtoll(text, &at, 10);
    counts->ready_ns = strtoll(at, &at, 10);
    counts->turns = strtoull(at, NULL, 10);
    errno = ENOENT;
    return counts->turns; /* All are 0 where the kernel does not count. */
}

/* "running", or the number of the call (-1 outside any), its arguments, SP and PC. */
bool task_read_call(struct task *task, struct task_call *call)
{
    char text[TEXT_BYTES];
    if (!read_text(task, &task->call_fd, "syscall", text))
        return false;
    char *pc = strrchr(text, ' '), *sp = pc ? memrchr(text, ' ', pc - text) : NULL;
    *call = (struct task_call){ .is_blocked = sp };
    if (!sp)
        return true;
    char *at;
    call->number = strtol(text, &at, 10);
    for (int i = 0; i < 6 && at < sp; i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->sp = strtoull(sp, NULL, 16);
    call->pc = strtoull(pc, NULL, 16) - (*text != '-');
    errno = ESRCH;
    return call->sp; /* A zombie has none. */
}

bool task_read_switches(const struct task *task, struct task_switches *switches)
{
    static const char label[] = "\nvoluntary_ctxt_switches:";
    char text[8192], *at;
    if (!proc_read(text, sizeof text, "%d/task/%d/status", task->pid, task->tid) ||
        !(at = strstr(text, label)))
        return false;
    switches->to_block = strtoll(at + strlen(label), &at, 10);
    switches->by_force = (at = strchr(at, ':')) ? strtoll(at + 1, NULL, 10) : 0;
    return true;
}

bool task_is_blocked(const struct task *task)
{
    char text[TEXT_BYTES];
    const char *name_end =
        proc_read(text, sizeof text, "%d/task/%d/stat", task->pid, task->tid) ? strrchr(text, ')') : NULL;
    return name_end && strncmp(name_end, ") R", 3) != 0;
}

void task_close(struct task *task)
{
    if (task->counts_fd >= 0)
        close(task->counts_fd);
    if (task->call_fd >= 0)
        close(task->call_fd);
    task->counts_fd = task->call_fd = -1;
}
