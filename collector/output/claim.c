#include "collector/output/claim.h"

#include "collector/output/file.h"
#include "collector/output/rotation.h"
#include "collector/system/kernel.h"
#include "common/format/reader.h"

#include <errno.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>

/* A run earns the name by lasting a tenth as long as the profile that has it, or for REAL_RUN_NS. */
enum { RATIO = 10 };
#define REAL_RUN_NS SECOND
#define SLIGHT_NS (250 * MILLISECOND) /* Shorter runs differ by more than the ratio on a busy machine. */
#define PATIENCE_NS (60 * SECOND)     /* Longer than a health check may take. */
#define POLL_NS (20 * MILLISECOND)

static char *output_path;
static int memory_fd = -1;
static uint64_t due_ns = UINT64_MAX, free_since_ns;

/* How long the recording at the path lasted, as far as that matters. 0 if there is none. */
static uint64_t length_of(const char *path)
{
    const uint64_t enough_ns = RATIO * REAL_RUN_NS;
    int fd = file_open_regular(path);
    if (fd < 0)
        return errno == EACCES ? enough_ns : 0;
    struct profile_reader *reader = profile_reader_create(fd);
    struct record record;
    struct error ignored;
    uint64_t length_ns = 0, sliced_ns = 0;
    bool is_over = false; /* Slices go on while the last names are found. */
    while (length_ns < enough_ns && profile_reader_next(reader, &record, &ignored) == PROFILE_RECORD) {
        if (record.type == RECORD_PROCESS)
            length_ns = MAX(length_ns, record.process.end_ns);
        else if (record.type == RECORD_SLICE)
            length_ns = MAX(length_ns, (sliced_ns = record.slice.end_ns) < enough_ns ? 0 : enough_ns);
        is_over = record.type == RECORD_END;
    }
    profile_reader_destroy(reader);
    close(fd);
    return is_over ? length_ns : MAX(length_ns, sliced_ns);
}

/* How long a run must last to displace the profile at the path. */
static uint64_t price_of(const char *path)
{
    uint64_t length_ns = length_of(path);
    return length_ns < SLIGHT_NS ? 0 : MIN(length_ns / RATIO, REAL_RUN_NS);
}

/* Collectors take turns from the look at a name to the lock on its new file. The folder's lock is open to any
 * program, so it is not waited for for long. Close the result. */
static int lock_folder(void)
{
    char *copy = xstrdup(output_path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    for (int tries = 0; tries < 250 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++)
        usleep(1000);
    return fd;
}

static bool can_write_folder(struct error *err)
{
    char *copy = xstrdup(output_path);
    bool can = access(dirname(copy), W_OK) == 0 ||
               error_set(err, "cannot write %s: %s", output_path, strerror(errno));
    free(copy);
    return can;
}

/* PATH.old is about to be replaced by the profile at the path. It stays if it may be the service's own. */
static void keep_old(const char *path)
{
    char *old = text_format("%s.old", path);
    uint64_t length_ns = access(path, F_OK) == 0 ? length_of(old) : 0;
    bool is_done = length_ns < REAL_RUN_NS && (length_ns < SLIGHT_NS / 5 || length_ns < 2 * length_of(path));
    for (unsigned number = 1; !is_done; number++) {
        char *older = text_format("%s.%u.old", path, number);
        if ((is_done = faccessat(AT_FDCWD, older, F_OK, AT_SYMLINK_NOFOLLOW) != 0))
            rename(old, older);
        free(older);
    }
    free(old);
}

static int create(const char *path, enum launch_outcome *outcome, struct error *err)
{
    keep_old(path);
    return file_create(path, outcome, err);
}

int claim_open(const char *path, enum launch_outcome *outcome, struct error *err)
{
    output_path = xstrdup(path);
    *outcome = LAUNCH_BUSY;
    int fd = -1;
    if (!file_is_busy(path, true)) {
        int folder = lock_folder();
        bool is_free = !file_is_busy(path, false);
        if (is_free && !price_of(path))
            fd = create(path, outcome, err);
        else if (is_free && !can_write_folder(err))
            *outcome = LAUNCH_REFUSED;
        close(folder);
    }
    if (*outcome != LAUNCH_BUSY)
        return fd;
    memory_fd = kernel_memory_file("profile", false);
    fd = fcntl(memory_fd, F_DUPFD_CLOEXEC, 0);
    *outcome = fd >= 0 ? LAUNCH_RECORDING : LAUNCH_FAILED;
    if (fd < 0)
        error_set(err, "cannot make a file in memory: %s", strerror(errno));
    due_ns = 0;
    return fd;
}

uint64_t claim_due_ns(void)
{
    return due_ns;
}

static bool copy_to(int fd, const char *path)
{
    ssize_t size;
    for (off_t offset = 0; (size = sendfile(fd, memory_fd, &offset, INT32_MAX)) > 0;)
        continue;
    if (size < 0)
        file_discard(fd, path);
    return size == 0;
}

static bool move_to(const char *path, struct output *output)
{
    struct error unheard;
    int fd = create(path, &(enum launch_outcome){ 0 }, &unheard);
    if (fd < 0)
        return false;
    bool is_moved = copy_to(fd, path) && dup3(fd, output->fd, O_CLOEXEC) >= 0;
    close(fd);
    if (is_moved) {
        close(memory_fd);
        memory_fd = -1;
        due_ns = UINT64_MAX;
        rotation_start(path, output);
    }
    return is_moved;
}

void claim_tend(struct output *output)
{
    uint64_t now_ns = recording_now();
    if (now_ns < due_ns)
        return;
    bool is_stuck = now_ns > PATIENCE_NS;
    if (file_is_busy(output_path, false)) {
        /* A stop command may wait long for the service, so only what comes after that counts. */
        free_since_ns = now_ns;
        due_ns = now_ns + POLL_NS;
    } else if (now_ns >= (due_ns = free_since_ns + price_of(output_path))) {
        int folder = lock_folder();
        is_stuck |= !file_is_busy(output_path, false) && !move_to(output_path, output);
        close(folder);
    }
    if (is_stuck && memory_fd >= 0) {
        char *own = text_format("%s.%u", output_path, recording.shared.root_pid);
        if (!move_to(own, output))
            due_ns = now_ns + PATIENCE_NS;
        free(own);
    }
}

void claim_save_brief(void)
{
    if (memory_fd < 0)
        return;
    char *path = text_format("%s.brief", output_path);
    if (recording_now() >= price_of(path)) {
        unlink(path);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0) {
            copy_to(fd, path);
            close(fd);
        }
    }
    free(path);
}
