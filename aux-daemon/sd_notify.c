#include "aux-daemon/sd_notify.h"

#include "aux-daemon/log.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int manager = -1;

/* One datagram is not worth libsystemd and the compression libraries that it would bring in. */
void sd_notify_open(void)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t len = path != NULL ? strnlen(path, sizeof(address.sun_path)) : 0;
    if (len == 0)
        return;
    memcpy(address.sun_path, path, len);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (manager < 0 || connect(manager, (const void *)&address,
                               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len)) != 0)
        log_line(LOG_LEVEL_WARNING, "cannot reach NOTIFY_SOCKET %s: %s", path, strerror(errno));
}

void sd_notify_ready(void)
{
    static const char ready[] = "READY=1";
    if (manager < 0)
        return;
    (void)send(manager, ready, sizeof(ready) - 1, MSG_NOSIGNAL);
    (void)close(manager);
    manager = -1;
}
