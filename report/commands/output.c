#include "common/format/container.h"
#include "report/commands/commands.h"
#include "report/text/progress.h"
#include "report/text/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_stdout(const struct options *options)
{
    return !options->output || strcmp(options->output, "-") == 0;
}

/* `record -o` names the profile, so that is an easy thing to type here too. */
static bool is_profile(const char *path)
{
    struct stat status;
    char magic[sizeof CONTAINER_MAGIC] = "";
    int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool same = read(fd, magic, sizeof magic - 1) > 0 && strcmp(magic, CONTAINER_MAGIC) == 0;
    close(fd);
    return same;
}

FILE *output_open(const struct options *options, struct error *err)
{
    static char buffer[1 << 16];
    if (!is_stdout(options) && is_profile(options->output)) {
        error_set(err, "%s is a profile, and -o would overwrite it", options->output);
        return NULL;
    }
    FILE *out = is_stdout(options) ? stdout : fopen(options->output, "we");
    if (!out) {
        error_set(err, "cannot write %s: %s", options->output, strerror(errno));
        return NULL;
    }
    struct stat status;
    if (fstat(fileno(out), &status) == 0 && S_ISREG(status.st_mode))
        progress_phase("writing");
    else
        progress_end(); /* A pipe's reader may be using the terminal. */
    setvbuf(out, buffer, _IOFBF, sizeof buffer);
    return out;
}

bool output_close(FILE *out, const struct options *options, bool ok, struct error *err)
{
    if (!out)
        return false;
    bool written = fflush(out) == 0 && !ferror(out);
    int cause = errno;
    if (out != stdout && fclose(out) != 0 && written) {
        written = false;
        cause = errno;
    }
    progress_end();
    if (ok && !written && cause != EPIPE) /* The reader has what it wanted, and SIGPIPE is ignored. */
        return error_set(err, "cannot write %s: %s", is_stdout(options) ? "the output" : options->output,
                         strerror(cause));
    return ok;
}

void output_notes(const struct profile *profile, const char *prefix)
{
    array_each(note, &profile->notes)
        say("%s%s%s", prefix ? prefix : "", prefix ? ": " : "", *note);
}
