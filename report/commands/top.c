/* top.c: reads a running recording again and again, and shows what each reading adds. */
#include "common/base/system.h"
#include "report/commands/attach.h"
#include "report/commands/commands.h"
#include "report/text/progress.h"
#include "report/text/terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>

enum {
    OTHER_LINES = 8, /* Headings, [other] and notes. */
    NOTE_LINES = 2,
    REST_FACTOR = 4, /* A long file is read at most a fifth of the time. */
};

struct watcher {
    const struct options *options;
    const char *path;
    bool is_terminal, has_keys;
    const struct metric *metric;
    bool shows_all, wants_next_metric, is_over;
    uint64_t from_ns, end_ns; /* What was last shown. */
    uint64_t paused_ns;
};

static struct termios usual_keys;
static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int number)
{
    (void)number;
    is_interrupted = true;
}

static void catch_endings(void)
{
    static const int endings[] = { SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGPIPE };
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        signal(endings[i], on_interrupt);
}

static bool take_keys(void)
{
    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &usual_keys) != 0)
        return false;
    struct termios keys = usual_keys;
    keys.c_lflag &= ~(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VSUSP] = _POSIX_VDISABLE; /* It would leave the shell with these settings. */
    catch_endings();
    return tcsetattr(STDIN_FILENO, TCSANOW, &keys) == 0;
}

static void choose_metric(struct watcher *watcher, const struct profile *profile)
{
    if (!watcher->metric)
        watcher->metric = query_metric(&watcher->options->query, profile);
    for (const struct metric *metric = watcher->metric; watcher->wants_next_metric;) {
        metric = metric[1].name ? metric + 1 : metrics;
        watcher->wants_next_metric = !(metric->modes & profile->modes) && metric != watcher->metric;
        if (!watcher->wants_next_metric)
            watcher->metric = metric;
    }
}

static void print_state(const struct watcher *watcher, struct profile *profile, uint64_t from_ns)
{
    const struct recording *recording = &profile->recordings.items[1];
    struct terminal terminal = terminal_of(stdout);
    uint64_t begin_ns = MAX(from_ns, profile->begin_ns);
    if (watcher->is_terminal)
        fputs("\033[H\033[J", stdout);
    terminal_print(&terminal, STYLE_BOLD, "%s", process_label(profile, profile_program(profile)));
    printf(" at %s: the last %s%s", duration(profile->end_ns).text, duration(profile->end_ns - begin_ns).text,
           recording->state != RECORDING_RUNNING     ? " (ended)"
           : profile->paused_ns > watcher->paused_ns ? " (paused)"
                                                     : "");
    terminal_print(&terminal, STYLE_DIM, "%s\n", watcher->has_keys ? "   m: metric  a: all  q: quit" : "");
}

static bool show(struct watcher *watcher, struct profile *profile, struct error *err)
{
    struct query query = watcher->options->query;
    size_t height = terminal_of(stdout).height;
    if (!query.rows && watcher->is_terminal)
        query.rows = height > OTHER_LINES ? height - OTHER_LINES : 1;
    choose_metric(watcher, profile);
    query.from_ns = watcher->shows_all || metric_is_peak(watcher->metric) ? 0 : watcher->from_ns;

    struct stacks stacks;
    profile->notes.count = 0; /* Those about the file: the first line says that. */
    bool ok = stacks_build(&stacks, profile, &query, watcher->metric, PER_LINE, err);
    progress_end();
    if (ok) {
        print_state(watcher, profile, query.from_ns);
        if (stacks.total)
            top_show(&stacks, stdout);
        else
            printf("No %s.\n", watcher->metric->title);
        putchar('\n');
        fflush(stdout);
        if (watcher->is_terminal && profile->notes.count > NOTE_LINES)
            profile->notes.count = NOTE_LINES;
        output_notes(profile, NULL);
    }
    stacks_free(&stacks);
    return ok;
}

static bool refresh(struct watcher *watcher, struct error *err)
{
    struct profile profile;
    bool ok = profile_open(&profile, &watcher->path, 1, &watcher->options->query, err);
    progress_end();
    if (ok) {
        /* A file that has just been rotated away has ended, but its recording has not. */
        watcher->is_over = profile.recordings.items[1].state != RECORDING_RUNNING &&
                           !control_request(watcher->path, CONTROL_SYNC, &(struct error){ "" });
        if (profile.begin_ns > watcher->from_ns)
            watcher->paused_ns = 0;
        ok = show(watcher, &profile, err);
        watcher->end_ns = profile.end_ns;
        watcher->paused_ns = profile.paused_ns;
    }
    profile_free(&profile);
    return ok;
}

/* Returns false if the user has had enough. */
static bool pause_for(struct watcher *watcher, int64_t ns)
{
    struct pollfd keys = { .fd = watcher->has_keys ? STDIN_FILENO : -1, .events = POLLIN };
    struct timespec limit = timespec_from_ns(ns);
    char key = 0;
    if (!is_interrupted && ppoll(&keys, 1, &limit, NULL) == 1 && read(STDIN_FILENO, &key, 1) != 1)
        return false;
    if (!key) /* After a key, the same stretch is shown in the new way. */
        watcher->from_ns = watcher->end_ns;
    watcher->wants_next_metric = key == 'm' || key == 'M';
    watcher->shows_all ^= key == 'a' || key == 'A';
    return !is_interrupted && key != 'q' && key != 'Q';
}

static bool watch(struct watcher *watcher, struct error *err)
{
    const struct options *options = watcher->options;
    int64_t interval_ns = options->interval_ns ? (int64_t)options->interval_ns : SECOND;
    size_t left = options->screens ? options->screens : watcher->is_terminal ? SIZE_MAX : 1;
    if (options->pids.count && !pause_for(watcher, interval_ns))
        return true;
    /* The first screen has all that is in the file. */
    for (;;) {
        int64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        if (!refresh(watcher, err))
            return false;
        int64_t rest_ns = REST_FACTOR * (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
        if (watcher->is_over || !--left || ferror(stdout) ||
            !pause_for(watcher, rest_ns > interval_ns ? rest_ns : interval_ns))
            return true;
    }
}

static enum outcome watch_file(const struct options *options, const char *path, struct error *err)
{
    struct watcher watcher = { .options = options, .path = path, .is_terminal = isatty(STDOUT_FILENO) };
    setvbuf(stdout, NULL, _IOFBF, 1 << 16); /* A screen at once does not flicker. */
    watcher.has_keys = watcher.is_terminal && take_keys();
    bool ok = watch(&watcher, err);
    if (watcher.has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual_keys);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}

static enum outcome watch_processes(const struct options *options, struct error *err)
{
    static struct launch_answer answer;
    catch_endings();
    char *folder = concat(choose_tmpdir(), "ringprof-XXXXXX", NULL);
    bool has_folder = mkdtemp(folder) || error_set(err, "cannot make %s: %s", folder, strerror(errno));
    char *path = concat(folder, "/top.rprof", NULL);
    setenv("RINGPROF_OUTPUT", path, true);
    if (options->query.metric)
        setenv("RINGPROF_MODE", metric_mode(options->query.metric), true);
    enum outcome outcome = OUTCOME_REFUSED;
    if (has_folder && attach_start(&options->pids, &answer, err)) {
        outcome = watch_file(options, path, err);
        attach_finish(&answer);
    }
    unlink(path);
    rmdir(folder);
    free(path);
    free(folder);
    return outcome;
}

enum outcome top_run(const struct options *options, struct error *err)
{
    if (options->pids.count) {
        static struct options all; /* As from `-p $(pgrep NAME)`. */
        all = *options;
        all.pids = (word_list){ 0 };
        array_each(word, &options->pids)
            array_push(&all.pids, *word);
        array_each(word, &options->arguments)
            array_push(&all.pids, *word);
        return watch_processes(&all, err);
    }
    if (options->arguments.count > 1)
        return misused(err, "it watches one file");
    const char *path =
        control_choose_file(options->arguments.count ? options->arguments.items[0] : NULL, err);
    return path && control_request(path, CONTROL_SYNC, err) ? watch_file(options, path, err) : OUTCOME_FAILED;
}
