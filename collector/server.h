/* server.h: the collector's socket: hands out the shared memory, and takes the owner's requests. */
#pragma once

#include "common/base/error.h"
#include "common/protocol/socket.h"

bool server_start(struct error *err);

/* Returns the requests that have come since the last call, as 1 << request. Their senders wait for the
 * answer. */
unsigned server_take_requests(void);

/* Answers and closes a client that was handed to another module. `fd` goes with the answer, unless it is -1.
 */
void server_reply(int client, bool is_done, int fd);

/* Answers those that have been taken. */
void server_answer(void);
