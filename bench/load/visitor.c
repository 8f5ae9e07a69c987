#include "visitor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

static bool dial(int fd, uint16_t port)
{
    const int on = 1;
    const struct timeval patience = {.tv_sec = 30};
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
           connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0;
}

bool visitor_visit(void *visitor)
{
    static const char request[] = "GET / HTTP/1.0\r\nHost: localhost\r\n\r\n";
    const struct visitor *self = visitor;
    char answer[1024];
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0)
        return false;
    SSL *tls = SSL_new(self->context);
    bool ok = tls != NULL && dial(fd, self->port) && SSL_set_fd(tls, fd) == 1 &&
              SSL_connect(tls) == 1 &&
              (!self->speaks_first || SSL_write(tls, request, sizeof(request) - 1) > 0) &&
              SSL_read(tls, answer, sizeof(answer)) > 0;
    if (ok)
        (void)SSL_shutdown(tls);
    SSL_free(tls);
    (void)close(fd);
    return ok;
}
