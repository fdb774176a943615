#include "common/protocol/socket.h"

#include "common/base/system.h"
#include "common/protocol/filter.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CHECK_INTERVAL_MS = 10, JOIN_LIMIT_MS = 3000 };

socklen_t socket_address(const char *session, struct sockaddr_un *address)
{
    /* An abstract name leaves nothing behind, and can be reached from inside a chroot. */
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "ringprof-%.*s",
                          SESSION_NAME_LENGTH, session);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static bool is_stopped(pid_t pid)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    return text_read(text, text, sizeof text) && strstr(text, ") T ");
}

static int receive_answer(int fd, int *received)
{
    char answer = 0;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = { .msg_iov = &(struct iovec){ &answer, 1 },
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = received ? sizeof control : 0 };
    /* A stranger is refused before the request is read, and the kernel reports that ahead of the answer. */
    ssize_t size = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    if ((size < 0 && errno == ECONNRESET ? recvmsg(fd, &message, MSG_CMSG_CLOEXEC) : size) != 1)
        return ECONNRESET;
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (received && rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(received, CMSG_DATA(rights), sizeof(int));
    return answer == CONTROL_DONE ? 0 : EPERM;
}

int socket_connect(const char *session, struct ucred *peer)
{
    struct sockaddr_un address;
    socklen_t size = socket_address(session, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, size) == 0 &&
                   getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){ sizeof *peer }) == 0))
        return fd;
    close(fd);
    return -1;
}

static int converse(int fd, struct ucred peer, const char *session, enum control_request request,
                    int *received)
{
    /* Once a collector has gone, anybody may take its name. Root may ask any collector to write its file. */
    if (peer.uid != geteuid() && peer.uid != 0 && (geteuid() != 0 || request == CONTROL_JOIN))
        return EPERM;

    struct control_message message = { .request = request };
    if (request == CONTROL_JOIN && strlen(session) > SESSION_NAME_LENGTH + SESSION_TOKEN_LENGTH)
        memcpy(message.token, session + SESSION_NAME_LENGTH + 1, SESSION_TOKEN_LENGTH);
    if (request == CONTROL_SCOPE)
        message.pid = getpid();
    if (send(fd, &message, sizeof message, MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET)
        return errno;
    for (long waited_ms = 0; poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, CHECK_INTERVAL_MS) != 1;
         waited_ms += CHECK_INTERVAL_MS)
        if (is_stopped(peer.pid) || (request == CONTROL_JOIN && waited_ms > JOIN_LIMIT_MS))
            return ETIMEDOUT;
    return receive_answer(fd, received);
}

int socket_request(const char *session, enum control_request request, int *received)
{
    if (received)
        *received = -1;
    if (filter_lost_uses & USE_SOCKET)
        return EPERM;
    struct ucred peer;
    int fd = socket_connect(session, &peer);
    if (fd < 0)
        return errno;
    int failure = converse(fd, peer, session, request, received);
    close(fd);
    return failure;
}
