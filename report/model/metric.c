#include "report/model/metric.h"

#include "common/format/modes.h"

#define ROW(column_name, number, recorded_by, unit_name, charge_name, text, heading, about) \
    { .name = (text),                                                                       \
      .title = (heading),                                                                   \
      .summary = (about),                                                                   \
      .modes = (recorded_by),                                                               \
      .column = COLUMN_##column_name,                                                       \
      .unit = UNIT_##unit_name,                                                             \
      .charge = CHARGE_##charge_name },
const struct metric metrics[] = { MEASURES(MEASURE_COLUMNS, ROW, MEASURE_SKIP){ 0 } };

const struct memory_kind memory_kinds[] = {
    [SPACE_HEAP] = { "heap", "malloc, new and their like" },
    [SPACE_MAPPED] = { "mapped", "the program's own anonymous mmap and sbrk" },
    [SPACE_POOL] = { "pool", "blocks that a pool reports through ringprof.h" },
    [SPACE_COUNT] = { 0 },
};

const struct metric *metric_of(enum column column)
{
    for (const struct metric *metric = metrics; metric->name; metric++)
        if (metric->column == column)
            return metric;
    return NULL;
}

bool metric_is_default(const struct metric *metric)
{
    return metric == metrics || metric->modes != metric[-1].modes;
}

const struct metric *metric_next_default(uint32_t modes, const struct metric *previous)
{
    for (const struct metric *metric = previous ? previous + 1 : metrics; metric->name; metric++)
        if (metric_is_default(metric) && metric->modes & modes)
            return metric;
    return NULL;
}

const char *metric_mode(const struct metric *metric)
{
    const struct mode_info *info = mode_table;
    while (!(info->mode & metric->modes))
        info++;
    return info->name;
}
