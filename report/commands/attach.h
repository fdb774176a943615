/* attach.h: starts and ends the recording of processes that are running already. */
#pragma once

#include "common/base/error.h"
#include "common/protocol/launch.h"
#include "report/query/query.h"

/* Each word is a list of pids. The collector takes its settings from the environment. */
bool attach_start(const word_list *pids, struct launch_answer *answer, struct error *err);

bool attach_goes_on(const struct launch_answer *answer);

/* Returns when the file is whole. */
void attach_finish(const struct launch_answer *answer);
