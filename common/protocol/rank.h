/* rank.h: which rank of an MPI or Slurm job a process is, by its environment. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Returns the rank plus one, or 0. Each profiled program does this as it starts, hence the single pass. */
static inline uint32_t rank_find(char *const *environment)
{
    enum { SLURM = 3, STEP, NAME_COUNT };
    static const char names[NAME_COUNT][24] = {
        "OMPI_COMM_WORLD_RANK=", "PMIX_RANK=",
        "PMI_RANK=", [SLURM] = "SLURM_PROCID=", [STEP] = "SLURM_STEP_NUM_TASKS="
    };
    const char *values[NAME_COUNT] = { 0 };
    for (const char *entry; (entry = *environment++);)
        for (int i = 0; entry[0] >= 'O' && (entry[1] == 'M' || entry[1] == 'L') && i < NAME_COUNT; i++)
            if (strncmp(entry, names[i], strlen(names[i])) == 0)
                values[i] = entry + strlen(names[i]);
    /* A batch script has a SLURM_PROCID too, but is no rank of a job step. */
    for (int i = 0; i < (values[STEP] ? STEP : SLURM); i++)
        if (values[i])
            return (uint32_t)strtoul(values[i], NULL, 10) + 1;
    return 0;
}
