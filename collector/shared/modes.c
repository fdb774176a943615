#include "collector/shared/modes.h"

#include <string.h>

const struct mode_info mode_table[] = {
    { "time", MODE_TIME, "CPU time of the whole process tree" },
    { "time_thread", MODE_TIME_THREAD, "CPU time of each thread apart" },
    { "allocations", MODE_ALLOCATIONS,
      "every allocation and free: bytes, calls, peak, what is not freed, churn" },
    { "timers", MODE_TIMERS, "the program's own named timers" },
    { "wall", MODE_WALL, "elapsed time of every thread, running or blocked" },
    { "locks", MODE_LOCKS, "time spent waiting for mutexes and rwlocks" },
    { 0 },
};

bool list_next(const char **list, const char *separators, struct bytes *item)
{
    static const char spaces[] = " \t\r\n";
    const char *start = *list;
    while (*start && (strchr(spaces, *start) || strchr(separators, *start)))
        start++;
    size_t size = strcspn(start, separators);
    *list = start + size;
    while (size && strchr(spaces, start[size - 1]))
        size--;
    *item = (struct bytes){ start, size };
    return size > 0;
}

/* Not strncasecmp, which would follow the profiled program's locale. */
static bool is_called(const struct mode_info *info, struct bytes item)
{
    const char *text = item.data;
    for (size_t i = 0; i < item.size; i++) {
        int letter = text[i] == '-' ? '_' : text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i];
        if (letter != info->name[i])
            return false;
    }
    return !info->name[item.size];
}

bool modes_parse(const char *list, uint32_t *modes, struct bytes *bad)
{
    *modes = 0;
    while (list_next(&list, ", \t", bad)) {
        const struct mode_info *info = mode_table;
        while (info->name && !is_called(info, *bad))
            info++;
        if (!info->name)
            return false;
        *modes |= info->mode;
    }
    return true;
}
