/* prune.h: forgets the stacks and cells that only finished files have used. A server goes on meeting new
 * stacks for as long as it runs. */
#pragma once

/* Call when a new file has just begun. Ids are then used again, so it does nothing while a scope's file or a
 * monitor knows the old ones. */
void prune(void);
