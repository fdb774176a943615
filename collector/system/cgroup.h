/* cgroup.h: the limit that a control group puts on a process's CPU time, in either version. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct cpu_limit {
    char *stat_path; /* NULL: there is none. The caller frees it. */
    uint64_t quota_us, period_us;
};

/* The tightest among its group and those above it. */
struct cpu_limit cgroup_cpu_limit(pid_t pid);

/* In how many periods it has been reached. */
uint64_t cgroup_throttled_periods(const struct cpu_limit *limit);
