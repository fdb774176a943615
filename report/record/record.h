/* record.h: `ringprof record`: chooses the settings, starts a collector and runs the program. */
#pragma once

int record_main(int argc, char **argv);

/* `ringprof collect`: the same with a monitor, whose result goes to stdout. */
int collect_main(int argc, char **argv);
