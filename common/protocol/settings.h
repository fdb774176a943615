/* settings.h: what to record. Each setting is an environment variable and a flag of `ringprof record`. */
#pragma once

#include "common/base/error.h"
#include "common/format/modes.h"

enum clock_choice { CLOCK_CHOICE_AUTO, CLOCK_CHOICE_THREAD, CLOCK_CHOICE_PROCESS };

/* The strings point into the environment, and are NULL when not set. */
struct settings {
    uint32_t modes;
    const char *output;
    uint64_t rate_hz;
    enum clock_choice clock;
    const char *threads;
    bool children;
    bool arguments;
    uint64_t sample_bytes;
    bool paused;
    uint64_t rotate_ns, keep; /* 0: never, and all. */
    uint64_t duration_ns;     /* 0: to the end. */
    const char *timers, *monitors;
};

struct setting {
    const char *variable;
    const char *flag;
    char letter;          /* 0: no short flag. */
    const char *argument; /* What the flag takes, for the help. NULL: it sets the variable to `implied`. */
    const char *implied;
    const char *summary;
    bool (*parse)(const char *text, void *field, struct error *err);
    size_t offset;
    bool is_list; /* A flag that is given again adds to it. */
};

extern const struct setting setting_table[]; /* Ends with a null variable. */

/* Checks one value and stores it. `source` names the variable or flag in the message. */
bool setting_parse(const struct setting *setting, const char *text, const char *source,
                   struct settings *settings, struct error *err);

bool settings_from_environment(struct settings *settings, struct error *err);
