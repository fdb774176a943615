#include "report/commands/attach.h"

#include "common/base/system.h"
#include "common/format/modes.h"

static bool add_pids(char **all, const char *list, struct error *err)
{
    for (struct bytes item; list_next(&list, ", \t\n", &item);) {
        char *end;
        long pid = strtol(item.data, &end, 10);
        if (end != (const char *)item.data + item.size || pid <= 0 || pid > INT_MAX)
            return error_set(err, "\"%.*s\" is not a process id (pgrep NAME finds one)", (int)item.size,
                             (const char *)item.data);
        char *longer = text_format("%s %ld", *all ?: "", pid);
        free(*all);
        *all = longer;
    }
    return true;
}

bool attach_start(const word_list *pids, struct launch_answer *answer, struct error *err)
{
    char *all = NULL;
    bool ok = true;
    array_each(list, pids)
        ok = ok && add_pids(&all, *list, err);
    ok = ok && (all || error_set(err, "-p needs a process id"));
    if (ok)
        launch_collector("/proc/self/exe", getpid(), all, LAUNCH_FOR_ATTACH, answer);
    free(all);
    return ok && (answer->outcome == LAUNCH_RECORDING || error_set(err, "%s", answer->text));
}

/* Nobody may be there to reap the collector. */
bool attach_goes_on(const struct launch_answer *answer)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/stat", session_collector(answer->session));
    return text_read(text, text, sizeof text) && !strstr(text, ") Z ");
}

void attach_finish(const struct launch_answer *answer)
{
    socket_request(answer->session, CONTROL_FINISH, NULL);
}
