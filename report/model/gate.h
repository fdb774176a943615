/* gate.h: tells a cost that is small from one that was not measured, which must not pass a gate. */
#pragma once

#include "report/model/stacks.h"

/* For the stacks of one file. Fails, and says why, if their total may be less than the program's. */
bool gate_can_judge(const struct stacks *stacks, struct error *err);
