/* filter.h: which of our own system calls would a seccomp filter kill this process for? They are listed in
 * calls.h. A fork keeps the answers, and a new program gets them with the session. Allocates nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum call_use {
    USE_VITAL = 1 << 0, /* For recording, and may not even fail. */
    USE_RECORDING = 1 << 1,
    USE_SAMPLING = 1 << 2, /* No clock may run without it. */
    USE_EXTRA = 1 << 3,    /* Only this call is left out. */
    USE_FILES = 1 << 4,    /* No file is opened without it. */
    USE_SOCKET = 1 << 5,   /* Nothing is asked of the collector without it. */
    USE_JOINING = 1 << 6,  /* As a program starts. */
    USE_LAUNCHING = 1 << 7,
    USE_COLLECTOR = 1 << 8,

    USES_OF_A_START = USE_VITAL | USE_RECORDING | USE_FILES | USE_JOINING,
    USES_OF_THE_LIBRARY = USE_COLLECTOR - 1,
};

struct own_call {
    char name[20];
    uint16_t number, use;
    int32_t arguments[4];
};

extern const struct own_call own_calls[];
extern const size_t own_call_count;

/* The uses of the calls that are known to be forbidden. */
extern _Atomic uint32_t filter_lost_uses;

void filter_forbid(const struct own_call *call);

/* A forbidden call with one of these uses, or NULL. */
const struct own_call *filter_find_forbidden(uint32_t uses);

/* Whether the library must leave out a call, given its first and third arguments. Signal-safe. */
bool filter_skips(long number, long first, long third);

bool filter_is_installed(void);

/* A filter that was inherited cannot be read. If there is one, tries these calls in a throw-away child, once.
 */
void filter_probe(uint32_t uses);

/* Whether the collector may make one of its calls. For its main thread. */
bool filter_spares(long number);

/* Puts what a new program has to leave out at the end of a session's text, and takes it from there. */
void filter_bequeath(char *session, size_t size);
void filter_inherit(const char *session);
