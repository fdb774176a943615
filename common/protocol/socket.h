/* socket.h: how a process reaches a collector. Allocates nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SESSION_VARIABLE "RINGPROF_SESSION"
#define SESSION_CONFINED "confined" /* Its value under a seccomp filter that forbids joining. */

/* The variable holds NAME.TOKEN.PID.FD. The name is public: it names the socket and the shared memory. The
 * token is known only to the profiled processes. PID and FD say where /proc shows the shared memory.
 * Under a seccomp filter a dash and more may follow: see filter.h. */
enum { SESSION_NAME_LENGTH = 16, SESSION_TOKEN_LENGTH = 32, SESSION_TEXT_BYTES = 80 };

enum control_request {
    CONTROL_JOIN,   /* From a program after an exec: asks for the shared memory. */
    CONTROL_SCOPE,  /* From a program: begins or ends a scope. A pipe with the listing answers the end. */
    CONTROL_FINISH, /* From `record` as PID 1, which takes the collector with it: finish the file now. */
    CONTROL_SYNC,   /* Write all that has been recorded; if no process is left, finish the file. */
    CONTROL_START,
    CONTROL_STOP,
    CONTROL_CLOSE_UNUSED, /* From a program that wants to unmount: close the files that no process uses. */
    CONTROL_REQUEST_COUNT,
};

struct control_message {
    uint32_t request; /* enum control_request */
    union {
        char token[SESSION_TOKEN_LENGTH];
        pid_t pid; /* For CONTROL_SCOPE, where the kernel does not say who is asking. */
    };
};

/* The collector's one-byte answer. A descriptor comes with it for CONTROL_JOIN. */
enum { CONTROL_DONE = 'y', CONTROL_REFUSED = 'n' };

/* `session` is the name, or the variable's whole value. Returns the length of the address. */
socklen_t socket_address(const char *session, struct sockaddr_un *address);

/* Returns a descriptor, or -1 with errno set. The peer's pid is 0 if it is in another namespace. */
int socket_connect(const char *session, struct ucred *peer);

/* Sends a request and waits until it is carried out, for as long as the collector is not stopped. Returns 0
 * or an errno value. `received`, unless NULL, gets the descriptor that came with the answer, or -1. */
int socket_request(const char *session, enum control_request request, int *received);
