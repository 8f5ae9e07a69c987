#include "link/endpoints.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

socklen_t endpoint_len(const union endpoint *endpoint)
{
    return endpoint->any.sa_family == AF_INET6 ? sizeof(endpoint->v6) : sizeof(endpoint->v4);
}

bool endpoint_equal(const union endpoint *a, const union endpoint *b)
{
    return a->any.sa_family == b->any.sa_family && memcmp(&a->v6, &b->v6, endpoint_len(a)) == 0;
}

void endpoint_format(const union endpoint *endpoint, char text[static ADDRESS_SIZE])
{
    struct host_port address = {.host = "?", .port = ntohs(endpoint->v4.sin_port)};
    (void)getnameinfo(&endpoint->any, endpoint_len(endpoint), address.host, sizeof(address.host),
                      NULL, 0, NI_NUMERICHOST);
    address_format(&address, text);
}

void endpoints_add(struct endpoints *list, const struct sockaddr *address, socklen_t len)
{
    union endpoint endpoint;
    if (list->count == ENDPOINTS_MAX || len > sizeof(endpoint))
        return;
    memset(&endpoint, 0, sizeof(endpoint));
    memcpy(&endpoint, address, len);
    for (unsigned i = 0; i < list->count; i++) {
        if (endpoint_equal(&list->at[i], &endpoint))
            return;
    }
    list->at[list->count++] = endpoint;
}

static bool look_up(const char *address, int flags, struct endpoints *list, struct error *err)
{
    struct host_port parsed;
    if (!address_parse(address, &parsed, err))
        return false;
    char port[8];
    (void)snprintf(port, sizeof(port), "%hu", (unsigned short)parsed.port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(parsed.host, port, &hints, &found);
    if (status != 0)
        return FAIL(err, ERROR_UNREACHABLE, "cannot resolve %s: %s", parsed.host,
                    gai_strerror(status));
    for (const struct addrinfo *each = found; each != NULL; each = each->ai_next)
        endpoints_add(list, each->ai_addr, each->ai_addrlen);
    freeaddrinfo(found);
    return list->count > 0 || FAIL(err, ERROR_UNREACHABLE, "%s has no address", parsed.host);
}

bool endpoints_resolve(const char *address, struct endpoints *out, struct error *err)
{
    struct endpoints list = {0};
    if (!look_up(address, 0, &list, err))
        return false;
    *out = list;
    return true;
}

bool endpoints_parse(const char *text, struct endpoints *out)
{
    *out = (struct endpoints){0};
    while (*text != '\0') {
        char address[ADDRESS_SIZE];
        struct error ignored;
        size_t len = strcspn(text, " ");
        (void)snprintf(address, sizeof(address), "%.*s", (int)len, text);
        (void)look_up(address, AI_NUMERICHOST, out, &ignored);
        text += len + (text[len] == ' ');
    }
    return out->count > 0;
}

void endpoints_format(const struct endpoints *endpoints, char *text, size_t size)
{
    size_t used = 0;
    text[0] = '\0';
    for (unsigned i = 0; i < endpoints->count; i++) {
        char address[ADDRESS_SIZE];
        endpoint_format(&endpoints->at[i], address);
        if (strlen(address) + 2 <= size - used)
            used += (size_t)snprintf(text + used, size - used, "%s%s", used ? " " : "", address);
    }
}

void endpoints_rotate(struct endpoints *endpoints)
{
    if (endpoints->count < 2)
        return;
    union endpoint first = endpoints->at[0];
    memmove(&endpoints->at[0], &endpoints->at[1], (endpoints->count - 1) * sizeof(first));
    endpoints->at[endpoints->count - 1] = first;
}
