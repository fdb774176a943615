#include "collector/server.h"

#include "collector/processes/process.h"
#include "collector/scopes.h"
#include "collector/store/modules.h"
#include "collector/system/poller.h"
#include "collector/system/proc.h"
#include "common/protocol/filter.h"

#include <errno.h>

static ARRAY(int) arrived, taken;
static unsigned requests;

void server_reply(int client, bool is_done, int fd)
{
    char verdict = is_done ? CONTROL_DONE : CONTROL_REFUSED;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = { 0 };
    struct msghdr message = { .msg_iov = &(struct iovec){ &verdict, 1 }, .msg_iovlen = 1 };
    if (fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        *rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof fd),
                                    .cmsg_level = SOL_SOCKET,
                                    .cmsg_type = SCM_RIGHTS };
        memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    }
    sendmsg(client, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(client);
}

static struct ucred peer_of(int client)
{
    struct ucred peer = { .uid = (uid_t)-1 };
    getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
    return peer;
}

static bool is_owner(struct ucred peer)
{
    return peer.uid == geteuid() || peer.uid == 0;
}

/* Such as a server that has dropped root. */
static bool descends_from_member(pid_t pid)
{
    struct proc_status status;
    for (int depth = 0; depth < 64 && pid > 0; depth++, pid = status.parent)
        if (process_find(pid))
            return true;
        else if (!proc_status(pid, &status))
            break;
    return false;
}

static bool has_token(const struct control_message *message)
{
    int difference = 0;
    for (size_t i = 0; i < SESSION_TOKEN_LENGTH; i++)
        difference |= message->token[i] ^ recording.token[i];
    return !difference;
}

static void on_request(int client)
{
    struct control_message message;
    bool whole = recv(client, &message, sizeof message, MSG_DONTWAIT) == sizeof message;
    if (whole && message.request == CONTROL_JOIN &&
        (has_token(&message) || peer_of(client).uid == geteuid())) {
        modules_note_root(peer_of(client).pid);
        int fd = recording_reopen_arena();
        server_reply(client, true, fd);
        if (fd >= 0)
            close(fd);
    } else if (whole && message.request == CONTROL_SCOPE) {
        pid_t pid = peer_of(client).pid; /* gVisor gives our own. */
        scopes_request(client,
                       pid == getpid() ? message.pid : pid); /* Only a member has a scope to ask for. */
    } else if (whole && message.request > CONTROL_JOIN && message.request < CONTROL_REQUEST_COUNT &&
               is_owner(peer_of(client))) {
        requests |= 1U << message.request;
        array_push(&arrived, client);
    } else {
        server_reply(client, false, -1);
    }
}

static void on_connection(int listener)
{
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client >= 0) {
        /* Strangers are turned away at once, so they cannot use up our descriptors. */
        struct ucred peer = peer_of(client);
        if (!(is_owner(peer) || descends_from_member(peer.pid)) || !poller_add(client, on_request))
            server_reply(client, false, -1);
    }
    poller_again(listener);
}

bool server_start(struct error *err)
{
    if (!filter_spares(SYS_socket) || !filter_spares(SYS_bind) || !filter_spares(SYS_listen) ||
        !filter_spares(SYS_accept4))
        return error_set(err, "cannot open the collector's socket: a seccomp filter forbids it");
    struct sockaddr_un address;
    socklen_t size = socket_address(recording.name, &address);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 || !poller_add(listener, on_connection))
        return error_set(err, "cannot open the collector's socket: %s", strerror(errno));
    return true;
}

unsigned server_take_requests(void)
{
    array_each(client, &arrived)
        array_push(&taken, *client);
    arrived.count = 0;
    unsigned result = requests;
    requests = 0;
    return result;
}

void server_answer(void)
{
    array_each(client, &taken)
        server_reply(*client, true, -1);
    taken.count = 0;
}
