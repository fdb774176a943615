#include "collector/system/cgroup.h"

#include "collector/system/proc.h"

#define ROOT "/sys/fs/cgroup"

static const char *read_file(const char *folder, const char *name)
{
    static char text[1024];
    char *path = text_format("%s/%s", folder, name);
    text[text_read(path, text, sizeof text)] = '\0';
    free(path);
    return text;
}

/* "max" and -1 are no limit. */
static void take_if_tighter(struct cpu_limit *limit, const char *folder, bool is_unified)
{
    char *rest;
    int64_t quota_us = strtoll(read_file(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us"), &rest, 10);
    if (quota_us <= 0)
        return;
    int64_t period_us = strtoll(is_unified ? rest : read_file(folder, "cpu.cfs_period_us"), NULL, 10);
    if (period_us <= 0 || (limit->stat_path && quota_us * limit->period_us >= limit->quota_us * period_us))
        return;
    free(limit->stat_path);
    *limit = (struct cpu_limit){ text_format("%s/cpu.stat", folder), quota_us, period_us };
}

/* A container may see its own group as the root, under a path that says otherwise. The way up ends there. */
struct cpu_limit cgroup_cpu_limit(pid_t pid)
{
    struct cpu_limit limit = { 0 };
    char text[4096], *lines = text;
    if (!proc_read(text, sizeof text, "%d/cgroup", pid))
        return limit;
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":"), *list = text_format(",%s,", controllers ?: "none");
        bool is_unified = controllers && !*controllers;
        if (line && (is_unified || strstr(list, ",cpu,"))) {
            const char *root = is_unified ? ROOT : ROOT "/cpu";
            char *folder = text_format("%s%s/", root, strcmp(line, "/") == 0 ? "" : line);
            for (char *slash; (slash = strrchr(folder + strlen(root), '/'));) {
                *slash = '\0';
                take_if_tighter(&limit, folder, is_unified);
            }
            free(folder);
        }
        free(list);
    }
    return limit;
}

uint64_t cgroup_throttled_periods(const struct cpu_limit *limit)
{
    static const char label[] = "nr_throttled ";
    char text[1024];
    const char *at = text_read(limit->stat_path, text, sizeof text) ? strstr(text, label) : NULL;
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}
