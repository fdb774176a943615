#include "collector/sources/generated/jvm.h"

#include "collector/store/records.h"
#include "common/base/cursor.h"
#include "common/protocol/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { FIRST_WITH_MAPS = 17, COUNTERS_BYTES = 64 << 10 };

/* In its /tmp. */
#define TRIGGER ".attach_pid%d"
#define SOCKET ".java_pid%d"
#define MAP "perf-%d.map"

struct name {
    char text[32];
};

static __attribute__((format(printf, 1, 0))) struct name name_of(const char *format,
                                                                 const struct process *process)
{
    struct name name;
    snprintf(name.text, sizeof name.text, format, process->jit.inner_pid ?: process->jit.pid);
    return name;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

void jvm_notice(struct jvm *jvm, const struct proc_mapping *mapping)
{
    const char *path = mapping->path ?: "", *library = strstr(path, "/lib/server/libjvm.so");
    if (!jvm->counters && strstr(path, "/hsperfdata_"))
        jvm->counters = xstrdup(path);
    if (!jvm->home && library && mapping->is_code) {
        jvm->home = xstrndup(path, library + 1 - path);
        jvm->code_start = mapping->start;
        jvm->code_end = mapping->end;
    }
}

void jvm_judge(struct jvm *jvm, const struct proc_mapping *mapping)
{
    static const char *const runtime[] = { "ld-",      "libc.",     "libc-",  "libm.",      "libm-",
                                           "libdl",    "librt",     "libz.",  "libpthread", "libstdc++",
                                           "libgcc_s", "libresolv", "libnss_" };
    bool is_known = !mapping->is_code || !mapping->path || starts_with(mapping->path, jvm->home);
    for (size_t i = 0; i < COUNT_OF(runtime) && !is_known; i++)
        is_known = starts_with(basename(mapping->path), runtime[i]);
    jvm->has_other_code |= !is_known;
}

/* The value of one of the text counters that `jcmd` and `jstat` read. */
static const char *find_counter(struct cursor file, const char *wanted)
{
    enum { FIRST_ENTRY = 24, DATA_OFFSET = 16 };
    struct cursor head = file;
    cursor_skip(&head, FIRST_ENTRY);
    for (uint64_t step = cursor_fixed(&head, 4); step && cursor_skip(&file, step);) {
        struct cursor entry = file, name = file, value = file;
        step = cursor_fixed(&entry, 4);
        cursor_skip(&name, cursor_fixed(&entry, 4));
        cursor_skip(&entry, DATA_OFFSET - 8);
        cursor_skip(&value, cursor_fixed(&entry, 4));
        if (strcmp(cursor_string(&name), wanted) == 0)
            return cursor_string(&value);
    }
    return "";
}

/* One with attaching turned off would print its threads. One that writes a map of its own is left to it. */
static bool can_answer(struct cursor counters)
{
    return *find_counter(counters, "sun.rt.jvmCapabilities") == '1' &&
           atoi(find_counter(counters, "java.property.java.vm.specification.version")) >= FIRST_WITH_MAPS &&
           !strstr(find_counter(counters, "java.rt.vmArgs"), "+DumpPerfMapAtExit");
}

/* Only the JVM's own handler knows what the signal means. Without the library, nothing tells whose it is. */
static bool has_own_handler(const struct jvm *jvm, const struct process *process)
{
    if (process->is_attached)
        return !jvm->has_other_code;
    return process->shared->quit_handler - jvm->code_start < jvm->code_end - jvm->code_start;
}

static bool has_quit(const char *status, const char *field)
{
    const char *line = strstr(status, field);
    return line && strtoull(line + strlen(field), NULL, 16) >> (SIGQUIT - 1) & 1;
}

/* The thread that is meant to take the signal: in another, it could interrupt a call. Returns 0 if the JVM is
 * not ready for it, or has a listener already, and would print its threads. */
static pid_t find_receiver(pid_t pid)
{
    pid_list threads = { 0 };
    proc_list(&threads, pid);
    pid_t receiver = 0;
    bool dispatches = false, listens = false;
    char text[4096];
    array_each(tid, &threads) {
        if (!proc_read(text, sizeof text, "%d/task/%d/comm", pid, *tid))
            continue;
        receiver = strcmp(text, "VM Thread\n") == 0 ? *tid : receiver;
        dispatches |= starts_with(text, "Signal Dispatch");
        listens |= starts_with(text, "Attach Listener");
    }
    array_free(&threads);
    bool is_ready = dispatches && !listens &&
                    proc_read(text, sizeof text, "%d/task/%d/status", pid, receiver) &&
                    has_quit(text, "\nSigCgt:") && !has_quit(text, "\nSigBlk:");
    return is_ready ? receiver : 0;
}

static int create(const struct jvm *jvm, struct name name)
{
    return openat(jvm->folder_fd, name.text, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static void discard(const struct jvm *jvm, struct name name)
{
    unlinkat(jvm->folder_fd, name.text, 0);
}

/* Returns when it was made, or 0 if there is none. */
static int64_t find_socket(const struct jvm *jvm, const struct process *process)
{
    struct stat status;
    if (fstatat(jvm->folder_fd, name_of(SOCKET, process).text, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISSOCK(status.st_mode))
        return 0;
    return status.st_mtim.tv_sec * (int64_t)SECOND + status.st_mtim.tv_nsec;
}

/* It heeds its own user and root. */
static bool find_user(const struct process *process, struct stat *user)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", process->pid);
    return stat(path, user) == 0 && (!geteuid() || (user->st_uid == geteuid() && user->st_gid == getegid()));
}

/* A file that is there already is somebody else's, and the JVM would complain of one that it cannot write. */
static bool create_map(struct jvm *jvm, const struct process *process)
{
    struct stat user;
    int fd = find_user(process, &user) ? create(jvm, name_of(MAP, process)) : -1;
    if (fd < 0)
        return false;
    if (fchmod(fd, 0600) == 0 &&
        (user.st_uid == geteuid() || (filter_spares(SYS_fchown) && fchown(fd, user.st_uid, -1) == 0)) &&
        (jvm->map = fdopen(fd, "r")))
        return true;
    close(fd);
    discard(jvm, name_of(MAP, process));
    return false;
}

static void send_request(struct jvm *jvm, const struct process *process)
{
    static const char request[] =
        "1\0jcmd\0Compiler.perfmap\0\0"; /* A version, a command, three arguments. */
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", jvm->folder_fd,
             name_of(SOCKET, process).text);
    struct ucred peer;
    jvm->state = JVM_UNFIT;
    if ((jvm->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) < 0)
        return;
    if (connect(jvm->socket, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockopt(jvm->socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
        peer.pid == process->pid && create_map(jvm, process)) {
        send(jvm->socket, request, sizeof request, MSG_NOSIGNAL);
        jvm->state = JVM_ANSWERING;
    } else {
        close(jvm->socket);
    }
}

static void hold_handler(const struct process *process, bool holds)
{
    if (!process->shared)
        return;
    atomic_store(&process->shared->is_sent_quit, holds);
    if (!holds)
        futex_wake(&process->shared->is_sent_quit);
}

static void end_start(const struct jvm *jvm, const struct process *process)
{
    discard(jvm, name_of(TRIGGER, process));
    hold_handler(process, false);
}

static void start_listener(struct jvm *jvm, const struct process *process)
{
    pid_t receiver = find_receiver(process->pid);
    int fd = receiver ? create(jvm, name_of(TRIGGER, process)) : -1;
    if (fd < 0)
        return;
    hold_handler(process, true);
    /* The JVM looks at the file's owner, and some file systems give all files the same. */
    struct stat status;
    jvm->was_started = has_own_handler(jvm, process) && fstat(fd, &status) == 0 &&
                       status.st_uid == geteuid() &&
                       syscall(SYS_tgkill, process->pid, receiver, SIGQUIT) == 0;
    close(fd);
    jvm->state = jvm->was_started ? JVM_STARTING : JVM_UNFIT;
    if (!jvm->was_started)
        end_start(jvm, process);
}

/* In another user namespace, it would take our files for a stranger's. */
static bool shares_users(pid_t pid)
{
    char ours[256] = "", its[sizeof ours] = "";
    proc_read(ours, sizeof ours, "self/uid_map");
    proc_read(its, sizeof its, "%d/uid_map", pid);
    return strcmp(ours, its) == 0;
}

static bool open_folder(struct jvm *jvm, const struct process *process)
{
    if (!find_user(process, &(struct stat){ 0 }) || !shares_users(process->pid) ||
        !filter_spares(SYS_socket) || !filter_spares(SYS_connect) || !filter_spares(SYS_sendto) ||
        !filter_spares(SYS_tgkill))
        return false;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root/tmp", process->pid);
    jvm->folder_fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return (jvm->has_folder = jvm->folder_fd >= 0) &&
           faccessat(jvm->folder_fd, name_of(MAP, process).text, F_OK, 0) != 0;
}

/* A walk that takes another value for a frame pointer may pass over frames, and not know it. */
static void note_frame_pointers(struct cursor counters)
{
    static bool is_noted;
    if (!is_noted && (is_noted = !strstr(find_counter(counters, "java.rt.vmArgs"), "+PreserveFramePointer")))
        note_text(NULL,
                  "Java's stacks are cut short or lack frames, because its compiled code keeps no frame "
                  "pointers: run JAVA_TOOL_OPTIONS=-XX:+PreserveFramePointer ringprof record COMMAND");
}

/* Does nothing while it is still starting: the counter of its version comes after all that we need. */
static void examine(struct jvm *jvm, const struct process *process)
{
    char *bytes = xmalloc(COUNTERS_BYTES);
    struct cursor counters =
        cursor_over(bytes, proc_read(bytes, COUNTERS_BYTES, "%d/root%s", process->pid, jvm->counters));
    if (!cursor_left(&counters)) {
        jvm->state = JVM_UNFIT;
    } else if (*find_counter(counters, "sun.rt.internalVersion")) {
        note_frame_pointers(counters);
        jvm->state = can_answer(counters) && open_folder(jvm, process) ? JVM_IDLE : JVM_UNFIT;
    }
    free(bytes);
}

void jvm_ask(struct jvm *jvm, const struct process *process)
{
    if (!jvm->has_folder)
        examine(jvm, process);
    if (!jvm->has_folder || jvm->state == JVM_UNFIT)
        return;
    if (find_socket(jvm, process))
        send_request(jvm, process);
    else if (!jvm->was_started)
        start_listener(jvm, process);
}

static FILE *end_request(struct jvm *jvm, const struct process *process)
{
    close(jvm->socket);
    discard(jvm, name_of(MAP, process));
    jvm->state = JVM_IDLE;
    return jvm->map;
}

FILE *jvm_continue(struct jvm *jvm, const struct process *process)
{
    if (jvm->state == JVM_STARTING) {
        if ((jvm->socket_ns = find_socket(jvm, process))) {
            end_start(jvm, process);
            send_request(jvm, process);
        }
        return NULL;
    }
    char answer[256];
    ssize_t size;
    while ((size = read(jvm->socket, answer, sizeof answer)) > 0)
        ;
    return size < 0 && errno == EAGAIN ? NULL : end_request(jvm, process);
}

/* The trigger stays as long as the signal may yet be taken. */
void jvm_free(struct jvm *jvm, const struct process *process)
{
    if (jvm->state == JVM_ANSWERING)
        fclose(end_request(jvm, process));
    if (jvm->state == JVM_STARTING && process->is_ended)
        discard(jvm, name_of(TRIGGER, process));
    /* It leaves its socket if it is killed or replaced. What replaces it may be a JVM too. */
    if (jvm->was_started &&
        (process->is_dead || (process->ending == ENDING_EXEC && find_socket(jvm, process) == jvm->socket_ns)))
        discard(jvm, name_of(SOCKET, process));
    if (jvm->has_folder)
        close(jvm->folder_fd);
    free(jvm->home);
    free(jvm->counters);
    *jvm = (struct jvm){ .state = JVM_UNFIT };
}
