#include "collector/output/rotation.h"

#include "collector/output/file.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/stat.h>

static struct output *current, *previous;
static char *current_path;
static uint64_t due_ns = UINT64_MAX;
static uint64_t last_number;
static ARRAY(uint64_t) kept_numbers; /* Of the finished files, oldest first. Only with a limit. */

void rotation_start(const char *path, struct output *output)
{
    struct stat status;
    if (!recording.settings.rotate_ns || fstat(output->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    current = output;
    current_path = xstrdup(path);
    due_ns = recording.settings.rotate_ns;
}

uint64_t rotation_due_ns(void)
{
    return due_ns;
}

/* "app.rprof" becomes "app.20270101T120000Z.000001.rprof", so that one glob is one recording, in order. */
static char *finished_path(uint64_t number)
{
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime(&(time_t){ recording.start_unix_ns / SECOND }));
    const char *name = basename(current_path), *dot = strrchr(name, '.');
    int stem = (int)((dot && dot != name ? dot : name + strlen(name)) - current_path);
    return text_format("%.*s.%s.%06llu%s", stem, current_path, stamp, (unsigned long long)number,
                       current_path + stem);
}

/* Returns 0 or an errno value. A link leaves no moment at which the path has no file. */
static int set_aside(void)
{
    struct stat ours, there;
    if (fstat(current->fd, &ours) != 0 || lstat(current_path, &there) != 0)
        return errno == ENOENT ? 0 : errno; /* The user has taken it away. */
    if (ours.st_dev != there.st_dev || ours.st_ino != there.st_ino)
        return EEXIST;
    int failure = EEXIST;
    while (failure == EEXIST) {
        char *path = finished_path(++last_number);
        failure =
            link(current_path, path) == 0 || (errno != EEXIST && rename(current_path, path) == 0) ? 0 : errno;
        free(path);
    }
    if (!failure && recording.settings.keep)
        array_push(&kept_numbers, last_number);
    return failure;
}

static void delete_oldest(size_t keep)
{
    for (; kept_numbers.count > keep; kept_numbers.count--) {
        char *path = finished_path(kept_numbers.items[0]);
        unlink(path);
        free(path);
        memmove(kept_numbers.items, kept_numbers.items + 1, (kept_numbers.count - 1) * sizeof(uint64_t));
    }
}

/* The new file is whole and locked before it gets its name. */
static struct output *begin_file(struct error *err)
{
    char *fresh = text_format("%s.new", current_path);
    unlink(fresh);
    int fd = file_create(fresh, &(enum launch_outcome){ 0 }, err);
    struct output *output = fd >= 0 ? output_open(fd, current->modes) : NULL;
    bool ok = output && output_flush(output, err);
    int failure = !ok ? 0 : set_aside() ?: rename(fresh, current_path) == 0 ? 0 : errno;
    if (failure)
        error_set(err, "cannot replace %s: %s", current_path, strerror(failure));
    if (output && (!ok || failure)) {
        output_close(output);
        unlink(fresh);
        output = NULL;
    }
    free(fresh);
    return output;
}

bool rotation_begin_file(void)
{
    uint64_t period_ns = recording.settings.rotate_ns;
    due_ns = (recording_now() / period_ns + 1) * period_ns;
    struct error err;
    struct output *next = begin_file(&err);
    if (!next) {
        error_prefix(&err, "the recording could not be rotated, so this file goes on");
        note_add(NULL, NOTE_TEXT, FILES_OPEN, err.message);
        return false;
    }
    previous = current;
    current = next;
    output_withdraw(previous);
    return true;
}

void rotation_introduce(void)
{
    array_each(process, &processes)
        if ((*process)->shared)
            output_process(current, *process, false);
    array_each(note, &records.lasting)
        output_put(current, note);
}

void rotation_finish_file(void)
{
    if (!previous)
        return;
    output_close(previous);
    previous = NULL;
    malloc_trim(0); /* Each file's buffers land somewhere else, and the pages of the old ones would stay. */
    if (recording.settings.keep)
        delete_oldest(recording.settings.keep - 1);
    /* Commands that are given no file take the newest, and the kernel's own stamps are a tick coarse. */
    struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, timespec_from_ns(clock_ns(CLOCK_REALTIME)) };
    futimens(current->fd, times);
}
