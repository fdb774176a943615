/* top.c: reads a running recording again and again, and shows what each reading adds. */
#include "collector/shared/system.h"
#include "report/commands/commands.h"
#include "report/model/files.h"
#include "report/text/progress.h"
#include "report/text/terminal.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

enum {
    OTHER_LINES = 8, /* Headings, [other] and notes. */
    NOTE_LINES = 2,
    REST_FACTOR = 4, /* A long file is read at most a fifth of the time. */
};

struct screen {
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

static bool take_keys(void)
{
    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &usual_keys) != 0)
        return false;
    struct termios keys = usual_keys;
    keys.c_lflag &= ~(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VSUSP] = _POSIX_VDISABLE; /* It would leave the shell with these settings. */
    static const int endings[] = { SIGINT, SIGTERM, SIGQUIT, SIGHUP };
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        signal(endings[i], on_interrupt);
    return tcsetattr(STDIN_FILENO, TCSANOW, &keys) == 0;
}

static void choose_metric(struct screen *screen, const struct profile *profile)
{
    if (!screen->metric)
        screen->metric = options_metric(screen->options, profile);
    for (const struct metric *metric = screen->metric; screen->wants_next_metric;) {
        metric = metric[1].name ? metric + 1 : metrics;
        screen->wants_next_metric = !(metric->modes & profile->modes) && metric != screen->metric;
        if (!screen->wants_next_metric)
            screen->metric = metric;
    }
}

static void print_state(const struct screen *screen, struct profile *profile, uint64_t from_ns)
{
    const struct recording *recording = &profile->recordings.items[1];
    struct terminal terminal = terminal_of(stdout);
    uint64_t begin_ns = from_ns > profile->begin_ns ? from_ns : profile->begin_ns;
    if (screen->is_terminal)
        fputs("\033[H\033[J", stdout);
    terminal_print(&terminal, STYLE_BOLD, "%s",
                   process_label(profile, process_after_execs(profile, recording->program)));
    printf(" at %s: the last %s%s", amount(UNIT_NANOSECONDS, (int64_t)profile->end_ns).text,
           amount(UNIT_NANOSECONDS, (int64_t)(profile->end_ns - begin_ns)).text,
           recording->state != RECORDING_RUNNING    ? " (ended)"
           : profile->paused_ns > screen->paused_ns ? " (paused)"
                                                    : "");
    terminal_print(&terminal, STYLE_DIM, "%s", screen->has_keys ? "   m: metric  a: all  q: quit" : "");
    putchar('\n');
}

static bool show(struct screen *screen, struct profile *profile, struct error *err)
{
    struct filter filter = screen->options->filter;
    struct winsize size;
    if (!filter.rows && screen->is_terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row)
        filter.rows = size.ws_row > OTHER_LINES ? size.ws_row - OTHER_LINES : 1;
    choose_metric(screen, profile);
    filter.from_ns = screen->shows_all || screen->metric->column == COLUMN_PEAK ? 0 : screen->from_ns;

    struct stacks stacks;
    profile->notes.count = 0; /* Those about the file: the first line says that. */
    bool ok = stacks_build(&stacks, profile, &filter, screen->metric, GRAIN_LINE, err);
    progress_end();
    if (ok) {
        print_state(screen, profile, filter.from_ns);
        if (stacks.total)
            top_show(&stacks, stdout);
        else
            printf("No %s.\n", screen->metric->title);
        putchar('\n');
        fflush(stdout);
        if (screen->is_terminal && profile->notes.count > NOTE_LINES)
            profile->notes.count = NOTE_LINES;
        output_notes(profile, NULL);
    }
    stacks_free(&stacks);
    return ok;
}

static bool refresh(struct screen *screen, struct error *err)
{
    struct profile profile;
    bool ok = profile_open(&profile, &screen->path, 1, &screen->options->filter, err);
    progress_end();
    if (ok) {
        /* A file that has just been rotated away has ended, but its recording has not. */
        screen->is_over = profile.recordings.items[1].state != RECORDING_RUNNING &&
                          !control_request(screen->path, CONTROL_SYNC, &(struct error){ "" });
        if (profile.begin_ns > screen->from_ns)
            screen->paused_ns = 0;
        ok = show(screen, &profile, err);
        screen->end_ns = profile.end_ns;
        screen->paused_ns = profile.paused_ns;
    }
    profile_free(&profile);
    return ok;
}

/* Returns false if the user has had enough. */
static bool pause_for(struct screen *screen, int64_t ns)
{
    struct pollfd keys = { .fd = screen->has_keys ? STDIN_FILENO : -1, .events = POLLIN };
    struct timespec limit = timespec_from_ns(ns);
    char key = 0;
    if (!is_interrupted && ppoll(&keys, 1, &limit, NULL) == 1 && read(STDIN_FILENO, &key, 1) != 1)
        return false;
    if (!key) /* After a key, the same stretch is shown in the new way. */
        screen->from_ns = screen->end_ns;
    screen->wants_next_metric = key == 'm' || key == 'M';
    screen->shows_all ^= key == 'a' || key == 'A';
    return !is_interrupted && key != 'q' && key != 'Q';
}

static bool watch(struct screen *screen, struct error *err)
{
    const struct options *options = screen->options;
    int64_t interval_ns = options->interval_ns ? (int64_t)options->interval_ns : SECOND;
    size_t left = options->screens ? options->screens : screen->is_terminal ? SIZE_MAX : 1;
    /* The first screen comes at once, and has all that is in the file. */
    for (;;) {
        int64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        if (!refresh(screen, err))
            return false;
        int64_t rest_ns = REST_FACTOR * (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
        if (screen->is_over || !--left || ferror(stdout) ||
            !pause_for(screen, rest_ns > interval_ns ? rest_ns : interval_ns))
            return true;
    }
}

enum outcome top_run(const struct options *options, struct error *err)
{
    if (options->arguments.count > 1) {
        error_set(err, "it watches one file");
        return OUTCOME_MISUSED;
    }
    char *path = control_choose_file(options->arguments.count ? options->arguments.items[0] : NULL, err);
    struct screen screen = { .options = options, .path = path, .is_terminal = isatty(STDOUT_FILENO) };
    bool ok = path && control_request(path, CONTROL_SYNC, err);
    if (ok) {
        setvbuf(stdout, NULL, _IOFBF, 1 << 16); /* A screen at once does not flicker. */
        screen.has_keys = screen.is_terminal && take_keys();
        ok = watch(&screen, err);
    }
    if (screen.has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual_keys);
    free(path);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}
