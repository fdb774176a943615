/* loop.h: the main loop: decides when to poll, write, rotate, pause and stop. */
#pragma once

/* Before any thread is started. */
void loop_heed_sigterm(void);

/* Returns when the last process has gone, and the files are closed. */
void loop_run(void);
