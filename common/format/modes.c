#include "common/format/modes.h"

#include <string.h>

#define ROW(name, bit, text, summary, ...) { text, MODE_##name, summary },
const struct mode_info mode_table[] = { MEASURES(ROW, MEASURE_SKIP, MEASURE_SKIP){ 0 } };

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
        *modes |= info->mode | (info->mode == MODE_LEAKS ? MODE_ALLOCATIONS : 0);
    }
    return true;
}
