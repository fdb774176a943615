/* unused_files.h: closes the files of programs and libraries that no process uses any more. An open file
 * keeps its file system from being unmounted, and a long run goes through thousands. */
#pragma once

/* Call after each slice. Every few seconds, closes those that have been unused since the time before. */
void unused_files_review(void);

/* Closes all that are unused at this moment. Call it when every location has its name. */
void unused_files_close(void);
