#include "report/record/results.h"

#include "report/commands/commands.h"
#include "report/text/progress.h"
#include "report/text/terminal.h"

#include <errno.h>
#include <unistd.h>

static char *scratch_folder, *scratch_path;

static void remove_scratch(void)
{
    unlink(scratch_path);
    rmdir(scratch_folder);
}

void results_prepare(void)
{
    /* A monitor that is given no mode should not miss what it was written for. */
    setenv("RINGPROF_MODE", "time,allocations", false);

    /* The result travels in the profile, also when that is not wanted. */
    const char *output = getenv("RINGPROF_OUTPUT");
    if (!output || strcmp(output, "/dev/null") != 0 ||
        !mkdtemp(scratch_folder = concat(choose_tmpdir(), "ringprof-XXXXXX", NULL)))
        return;
    scratch_path = concat(scratch_folder, "/collect.rprof", NULL);
    setenv("RINGPROF_OUTPUT", scratch_path, true);
    atexit(remove_scratch);
}

bool results_print(const char *path, bool with_faults)
{
    struct profile profile;
    struct error err;
    bool ok = profile_open(&profile, &path, 1, &(struct query){ 0 }, &err);
    progress_end();
    array_each(monitor, &profile.monitors)
        fwrite(monitor->result, 1, monitor->size, stdout);
    if (fflush(stdout) != 0 || ferror(stdout))
        ok = error_set(&err, "cannot write the result: %s", strerror(errno));
    if (!ok)
        say("%s", err.message);
    else if (profile.recordings.items[1].state == RECORDING_RUNNING)
        say("the monitors go on until the program's last child ends: then see `ringprof report --view "
            "monitors`");
    array_each(note, &profile.notes)
        if (with_faults && strncmp(*note, "monitor ", strlen("monitor ")) == 0)
            say("%s", *note);
    profile_free(&profile);
    return ok;
}

void results_print_summary(const char *path)
{
    /* By the shortest name that serves, because the summary repeats it. */
    char *folder = getcwd(NULL, 0);
    size_t length = folder ? strlen(folder) : 0;
    if (length && strncmp(path, folder, length) == 0 && path[length] == '/' && path[length + 1] != '-')
        path += length + 1;
    free(folder);
    if (strcmp(path, "/dev/null") == 0)
        return;
    struct query query = { 0 };
    struct profile profile;
    struct error err;
    bool ok = profile_open(&profile, &path, 1, &query, &err);
    progress_end();
    if (!ok || !summary_show(&profile, &query, stderr, &err))
        say("%s", err.message);
    profile_free(&profile);
}
