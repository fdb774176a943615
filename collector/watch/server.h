/* server.h: the collector's socket: hands out the shared memory, and takes the owner's requests. */
#pragma once

#include "collector/control.h"

bool server_start(struct error *err);

/* Returns the requests that have come since the last call, as 1 << request. Their senders wait for the
 * answer. */
unsigned server_take_requests(void);

/* Answers those that have been taken. */
void server_answer(void);
