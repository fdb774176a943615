/* openmp.h: what the subjects need of <omp.h>, which the linters' compiler may lack. */
#pragma once

#include "tests/subject.h"

int omp_get_thread_num(void);
int omp_get_num_threads(void);
void omp_set_max_active_levels(int levels);
