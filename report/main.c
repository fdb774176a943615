#include "report/commands/commands.h"
#include "report/record/record.h"
#include "report/text/progress.h"
#include "report/text/terminal.h"

#include <malloc.h>

enum { STATUS_FAILED = 1, STATUS_MISUSED = 2, STATUS_REFUSED = 125 };

struct command {
    const char *name, *summary;
    int (*main)(int argc, char **argv); /* A command with options and help of its own; argv[0] is its name. */

    /* Otherwise: */
    command_runner *run;
    unsigned options;
    int failure_status;
    const char *usage, *about, *examples;
};

#define ABOUT_FILES "With no FILE, it reads the newest .rprof in this folder. Several are merged.\n"
#define ABOUT_RUNNING "With no FILE, it takes the .rprof in this folder that is being recorded.\n"

/* clang-format off */
static const struct command commands[] = {
    { "record", "profile a program, or a running process", .main = record_main },
    { "collect", "the same with a monitor, whose result it prints", .main = collect_main },
    { "report", "show a profile as text",
      .run = report_run, .options = FOR_REPORT, .failure_status = STATUS_FAILED,
      .usage = "[OPTIONS] [FILE...]",
      .about = "Shows a profile as text, for each recorded mode in turn.\n" ABOUT_FILES,
      .examples = "  ringprof report --view top\n"
                  "  ringprof report --view tree --focus parse --from 2 --to 5\n"
                  "  ringprof report --metric peak --view lines app.1234.rprof\n"
                  "  ringprof report --view leaks --suppressions lsan.supp\n" },
    { "export", "write a flame graph, or a file for another tool",
      .run = export_run, .options = FOR_EXPORT, .failure_status = STATUS_FAILED,
      .usage = "-f FORMAT [OPTIONS] [FILE...]",
      .about = "Writes a profile in another format.\n" ABOUT_FILES,
      .examples = "  ringprof export -f html -o profile.html\n"
                  "  ringprof export -f pprof --metric peak -o heap.pb.gz\n"
                  "  ringprof export -f folded --thread main | flamegraph.pl > main.svg\n" },
    { "annotate", "show the cost of each line or instruction of a function",
      .run = annotate_run, .options = FOR_ANNOTATE, .failure_status = STATUS_FAILED,
      .usage = "[OPTIONS] FUNCTION [FILE...]",
      .about = "Shows a function's source, with the cost of each line. With --asm, or where there\n"
               "are no lines, it shows the instructions. FUNCTION is a name or a regular expression.\n" ABOUT_FILES,
      .examples = "  ringprof annotate solve\n"
                  "  ringprof annotate --asm solve\n"
                  "  ringprof annotate --metric bytes 'Parser::.*' app.1234.rprof\n" },
    { "diff", "show what changed between two profiles, or fail on a regression",
      .run = diff_run, .options = FOR_DIFF, .failure_status = STATUS_MISUSED,
      .usage = "[OPTIONS] BASE NEW",
      .about = "Shows what changed, with functions matched by name. Exits with 1 if the total\n"
               "grew by more than --fail-above allows, and with 2 on any error.\n",
      .examples = "  ringprof diff before.rprof after.rprof\n"
                  "  ringprof diff --metric calls --fail-above 1% main.rprof branch.rprof\n"
                  "  ringprof diff -f html -o diff.html before.rprof after.rprof\n" },
    { "control", "pause or resume a running recording",
      .run = control_run, .options = FOR_CONTROL, .failure_status = STATUS_FAILED,
      .usage = "start|stop [FILE]",
      .about = "Resumes or pauses the recording that is writing FILE; the program runs on.\n" ABOUT_RUNNING,
      .examples = "  ringprof record --paused -o server.rprof ./server &\n"
                  "  ringprof control start server.rprof\n"
                  "  ringprof control stop server.rprof\n" },
    { "top", "watch a running recording or process",
      .run = top_run, .options = FOR_TOP, .failure_status = STATUS_FAILED,
      .usage = "[OPTIONS] [FILE | -p PID[,PID...]]",
      .about = "Shows the hottest functions of the last few seconds, again and again. Keys: m shows\n"
               "the next metric, a the whole file, and q quits. Without a terminal it prints once.\n" ABOUT_RUNNING,
      .examples = "  ringprof top\n"
                  "  ringprof top -p 1234\n"
                  "  ringprof top --metric live --interval 10 server.rprof\n" },
    { 0 },
};
/* clang-format on */

static void print_help(FILE *out)
{
    fputs("Usage: ringprof COMMAND [OPTIONS] ...\n\n"
          "Profiles the CPU time, memory and waiting of unmodified Linux programs.\n\nCommands:\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-10s%s\n", command->name, command->summary);
    fputs("\nExamples:\n"
          "  ringprof record ./app input.txt            where the CPU time goes\n"
          "  ringprof record -m allocations ./app       what allocates\n"
          "  ringprof report --view tree                the call tree of the newest profile\n"
          "  ringprof export -f html -o profile.html    its flame graph\n"
          "\n`ringprof COMMAND --help` gives a command's options, and --version the version.\n",
          out);
}

static void print_command_help(const struct command *command)
{
    printf("Usage: ringprof %s %s\n\n%s\nOptions:\n", command->name, command->usage, command->about);
    options_print_help(command->options, stdout);
    printf("\nExamples:\n%s", command->examples);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    if (command->main)
        return command->main(argc, argv);
    static struct options options; /* They last as long as the process. */
    struct error err;
    enum outcome outcome = OUTCOME_DONE;
    if (!options_parse(&options, command->options, argc, argv, &err))
        outcome = OUTCOME_MISUSED;
    else if (options.help)
        print_command_help(command);
    else
        outcome = command->run(&options, &err);
    progress_end();

    switch (outcome) {
    case OUTCOME_MISUSED:
        say("%s (see `ringprof %s --help`)", err.message, command->name);
        return STATUS_MISUSED;
    case OUTCOME_FAILED:
    case OUTCOME_REFUSED:
        say("%s", err.message);
        return outcome == OUTCOME_FAILED ? command->failure_status : STATUS_REFUSED;
    default:
        return outcome == OUTCOME_EXCEEDED;
    }
}

static bool is_any(const char *word, const char *first, const char *second, const char *third)
{
    return strcmp(word, first) == 0 || strcmp(word, second) == 0 || strcmp(word, third) == 0;
}

int main(int argc, char **argv)
{
    xmalloc_set_program_name("ringprof");
    /* The largest arrays go back to the kernel between steps. Smaller ones are reused, which saves page
     * faults. Huge pages would save more, but in a virtual machine that returns its free memory they cost
     * double. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
    if (argc < 2) {
        print_help(stderr);
        return STATUS_MISUSED;
    }
    if (is_any(argv[1], "--version", "-V", "version")) {
        puts("ringprof " RINGPROF_VERSION);
        return 0;
    }
    bool help = is_any(argv[1], "--help", "-h", "help");
    if (help && argc == 2) {
        print_help(stdout);
        return 0;
    }
    char *name = argv[1 + help];
    for (const struct command *command = commands; command->name; command++)
        if (strcasecmp(command->name, name) == 0)
            return help ? run_command(command, 2, (char *[]){ name, "--help", NULL })
                        : run_command(command, argc - 1, argv + 1);
    say("unknown command \"%s\": to profile a program, use `ringprof record PROGRAM`; --help lists the rest",
        name);
    return STATUS_MISUSED;
}
