#include "report/record/record.h"

#include "common/base/array.h"
#include "common/base/system.h"
#include "common/protocol/launch.h"
#include "common/protocol/settings.h"
#include "report/commands/attach.h"
#include "report/record/child.h"
#include "report/record/program.h"
#include "report/record/results.h"
#include "report/text/terminal.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_OUR_FAULT = 125, FIRST_SETTING = 256, MAX_OPTIONS = 32 };

#define fail(...) (say(__VA_ARGS__), STATUS_OUR_FAULT)

struct request {
    struct settings settings;
    const char *values[MAX_OPTIONS]; /* By setting, from the flags. */
    bool quiet, help, collects;
    char **arguments;
    word_list pids;
};

static void print_help(void)
{
    puts("Usage: ringprof record [OPTIONS] [--] PROGRAM [ARGUMENTS...]\n"
         "       ringprof record [OPTIONS] -p PID[,PID...]\n\n"
         "Runs a program and its children, writes their profile, and prints a summary on stderr.\n"
         "Exits as the program did, or with 125 if recording could not start. With -p it samples\n"
         "running processes, until they end, the duration is over or Ctrl-C is pressed.\n\nOptions:");
    printf("  %-25s%s\n", "-p, --pid PIDS", "sample these running processes and their children");
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        char flag[64];
        snprintf(flag, sizeof flag, "%c%c%c --%s %s", setting->letter ? '-' : ' ',
                 setting->letter ? setting->letter : ' ', setting->letter ? ',' : ' ', setting->flag,
                 setting->argument ? setting->argument : "");
        printf("  %-25s%s\n", flag, setting->summary);
    }
    printf("  %-25s%s\n  %-25s%s\n\nModes:\n", "-q, --quiet", "print no summary", "-h, --help", "print this");
    for (const struct mode_info *info = mode_table; info->name; info++)
        printf("  %-13s%s\n", info->name, info->summary);
    puts("\nEach option is also a variable, for use with LD_PRELOAD=libringprof.so:");
    for (const struct setting *setting = setting_table; setting->variable; setting++)
        printf("  %s=%s\n", setting->variable, setting->argument ? setting->argument : setting->implied);
    puts("\nExamples:\n"
         "  ringprof record ./app input.txt\n"
         "  ringprof record -m time,allocations -- sqlite3 :memory: < work.sql\n"
         "  ringprof record -p 1234 --duration 10s\n"
         "  ringprof record --args -o build.rprof make -j8\n"
         "  ringprof record -m allocations --sample-bytes 512k ./server");
}

/* Returns the option string. */
static const char *describe_options(struct option *options)
{
    static char letters[3 * MAX_OPTIONS] = "+:qhp:";
    size_t count = 0;
    for (const struct setting *setting = setting_table; setting->variable; setting++, count++) {
        options[count] = (struct option){ setting->flag, setting->argument != NULL, NULL,
                                          setting->letter ? setting->letter : FIRST_SETTING + (int)count };
        if (setting->letter)
            snprintf(letters + strlen(letters), 3, "%c%s", setting->letter, setting->argument ? ":" : "");
    }
    options[count++] = (struct option){ "pid", required_argument, NULL, 'p' };
    options[count++] = (struct option){ "quiet", no_argument, NULL, 'q' };
    options[count] = (struct option){ "help", no_argument, NULL, 'h' };
    return letters;
}

static bool take_setting(struct request *request, size_t index, struct error *err)
{
    const struct setting *setting = &setting_table[index];
    const char *value = setting->argument ? optarg : setting->implied;
    char flag[64];
    snprintf(flag, sizeof flag, "--%s", setting->flag);
    /* -m time -m allocations means both. */
    if (setting->is_list && request->values[index])
        value = text_format("%s,%s", request->values[index], value);
    request->values[index] = value;
    return setting_parse(setting, value, flag, &request->settings, err);
}

/* As from `-p $(pgrep NAME)`. */
static void take_pids(struct request *request, int argc, char **argv)
{
    array_push(&request->pids, optarg);
    while (optind < argc && isdigit((unsigned char)*argv[optind]))
        array_push(&request->pids, argv[optind++]);
}

static bool parse(struct request *request, int argc, char **argv, struct error *err)
{
    struct option options[MAX_OPTIONS] = { 0 };
    const char *letters = describe_options(options);
    optind = 0;
    for (int key; (key = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        size_t index = 0;
        while (options[index].name && options[index].val != key)
            index++;
        if (key == 'q' || key == 'h')
            *(key == 'q' ? &request->quiet : &request->help) = true;
        else if (key == 'p')
            take_pids(request, argc, argv);
        else if (key == ':')
            return error_set(err, "%s needs a value (see `ringprof record --help`)", argv[optind - 1]);
        else if (!options[index].name && optopt && optopt < FIRST_SETTING)
            return error_set(err, "unknown option -%c (see `ringprof record --help`)", optopt);
        else if (!options[index].name)
            return error_set(err, "unknown option %s (see `ringprof record --help`)", argv[optind - 1]);
        else if (!take_setting(request, index, err))
            return false;
    }
    request->arguments = argv + optind;
    if (request->pids.count && optind < argc && !request->help)
        return error_set(err, "-p takes no program (%s): for a time limit use --duration", argv[optind]);
    return request->help || optind < argc || request->pids.count ||
           error_set(err, "name a program to run: ringprof record PROGRAM [ARGUMENTS...]");
}

/* The flags go to the collector alone: the program's environment gains only what it needs to join. */
static bool export_settings(struct request *request, struct error *err)
{
    for (size_t i = 0; setting_table[i].variable; i++)
        if (request->values[i])
            setenv(setting_table[i].variable, request->values[i], 1);
    if (request->collects)
        results_prepare();
    return settings_from_environment(&request->settings, err);
}

static void start_collector(struct request *request, pid_t pid, struct launch_answer *answer)
{
    struct error err;
    *answer = (struct launch_answer){ .outcome = LAUNCH_RECORDING };
    if (!export_settings(request, &err)) {
        answer->outcome = LAUNCH_REFUSED;
        snprintf(answer->text, sizeof answer->text, "%s", err.message);
    } else if (request->settings.modes) {
        launch_collector("/proc/self/exe", pid, basename(request->arguments[0]), LAUNCH_FOR_RECORD, answer);
    }
}

/* Returns false if a monitor's result could not be printed. */
static bool print_results(const struct request *request, const char *path)
{
    if (!request->quiet)
        results_print_summary(path);
    return !request->collects || results_print(path, request->quiet);
}

static int64_t end_of_duration(const struct request *request)
{
    return request->settings.duration_ns ? clock_ns(CLOCK_MONOTONIC) + (int64_t)request->settings.duration_ns
                                         : INT64_MAX;
}

static int attach(struct request *request)
{
    static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    static struct launch_answer answer;
    struct error err;
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], SIG_DFL) != SIG_IGN || endings[i] != SIGHUP)
            sigaddset(&signals, endings[i]);
        else
            signal(SIGHUP, SIG_IGN); /* Under nohup. */
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (!export_settings(request, &err) || !(request->settings.modes || error_set(&err, "name a mode")) ||
        !attach_start(&request->pids, &answer, &err))
        return fail("%s", err.message);
    if (!request->quiet && isatty(STDERR_FILENO) && !request->settings.duration_ns)
        say("recording; Ctrl-C ends it");
    for (int64_t end_ns = end_of_duration(request); attach_goes_on(&answer);) {
        int64_t left_ns = end_ns - clock_ns(CLOCK_MONOTONIC);
        if (left_ns <= 0 ||
            sigtimedwait(&signals, NULL, &(struct timespec){ 0, MIN(left_ns, 20 * MILLISECOND) }) > 0)
            break;
    }
    attach_finish(&answer);
    for (size_t i = 0; i < COUNT_OF(endings); i++) /* `timeout` sends two. */
        signal(endings[i], SIG_IGN);
    return print_results(request, answer.text) ? 0 : STATUS_OUR_FAULT;
}

static int run(struct request *request, const char *path)
{
    struct error err;
    struct child child;
    char library[PATH_MAX];
    if (!launch_locate("/proc/self/exe", "lib/libringprof.so", library) || access(library, R_OK) != 0)
        return fail("cannot read %s: %s", library, strerror(errno));
    if (strpbrk(library, ":;$"))
        return fail("the loader cannot preload %s: move it to a path with no colon, semicolon or dollar sign",
                    library);
    if (!child_create(&child, path, request->arguments, library, &err))
        return fail("%s", err.message);

    static struct launch_answer answer;
    start_collector(request, child.pid, &answer);
    if (answer.outcome == LAUNCH_REFUSED || answer.outcome == LAUNCH_BUSY) {
        child_release(&child, NULL, true);
        waitpid(child.pid, NULL, 0);
        return fail("%s", answer.text);
    }
    child_release(&child, answer.session, request->collects);
    if (answer.outcome == LAUNCH_FAILED)
        say("%s; " LAUNCH_GOES_ON, answer.text);
    const char *obstacle = *answer.session ? program_obstacle(path, request->settings.modes) : NULL;
    if (obstacle)
        say("%s cannot be profiled: %s", request->arguments[0], obstacle);

    int status = child_wait(&child, *answer.session ? end_of_duration(request) : INT64_MAX);
    bool runs_on = status < 0;
    if (*answer.session)
        socket_request(answer.session, runs_on || getpid() == 1 ? CONTROL_FINISH : CONTROL_SYNC, NULL);
    if (!runs_on)
        waitpid(child.pid, NULL, 0);
    bool ok = !*answer.session || print_results(request, answer.text);
    if (runs_on) {
        status = child_wait(&child, INT64_MAX);
        waitpid(child.pid, NULL, 0);
    }
    return ok ? status : STATUS_OUR_FAULT;
}

int record_main(int argc, char **argv)
{
    static struct request request;
    request.collects = strcasecmp(argv[0], "collect") == 0;
    struct error err;
    if (!parse(&request, argc, argv, &err))
        return fail("%s", err.message);
    if (request.help) {
        print_help();
        return 0;
    }
    if (request.pids.count)
        return attach(&request);
    char *path = program_find(request.arguments[0]);
    int status = path ? run(&request, path) : child_explain(request.arguments[0], errno);
    free(path);
    return status;
}

int collect_main(int argc, char **argv)
{
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        puts("Usage: ringprof collect MONITOR [OPTIONS] [--] PROGRAM [ARGUMENTS...]\n\n"
             "Records a program with a monitor, and prints the monitor's result on stdout. MONITOR is a\n"
             "C or C++ file or a shared object: see ringprof_monitor.h. The options are those of\n"
             "`ringprof record`, and the mode is time,allocations unless one is given.\n\n"
             "Examples:\n"
             "  ringprof collect sizes.c ./app input.txt\n"
             "  ringprof collect budget.so -q -m allocations -- make");
        return 0;
    }
    if (argc < 3 || *argv[1] == '-' || !*argv[1])
        return fail(
            "name a monitor and then a program: ringprof collect MONITOR [OPTIONS] PROGRAM [ARGUMENTS...]");
    static char *flag;
    argv[1] = flag = text_format("--monitor=%s", argv[1]);
    return record_main(argc, argv);
}
