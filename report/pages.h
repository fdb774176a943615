/* pages.h: sets malloc up for a process that builds large tables in a short life. */
#pragma once

/* Call first in main(). Page faults were a third of a large report's time: after this, the heap past its
 * first megabytes comes in huge pages where the kernel offers them, and is not handed back piece by piece. */
void pages_prefer_huge(void);
