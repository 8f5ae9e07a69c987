#include "config/names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"

static bool made_of(const char *text, const char *characters, size_t size)
{
    size_t len = strlen(text);
    return len > 0 && len < size && strspn(text, characters) == len;
}

bool name_check(const char *name, const char *what, struct error *err)
{
    return made_of(name, NAME_CHARACTERS, NAME_SIZE) ||
           FAIL(err, ERROR_ARGUMENT,
                "'%.80s' is not a valid %s name; use 1 to 64 letters, digits, '.', '_' and '-'",
                name, what);
}

void get_name(struct reader *in, char name[static NAME_SIZE])
{
    get_text(in, name, NAME_SIZE);
    reader_require(in, made_of(name, NAME_CHARACTERS, NAME_SIZE));
}

bool number_parse(const char *text, const char *what, uint64_t min, uint64_t max, uint64_t *number,
                  struct error *err)
{
    bool is_number = made_of(text, DIGITS, 19);
    *number = is_number ? strtoull(text, NULL, 10) : 0;
    return (is_number && *number >= min && *number <= max) ||
           FAIL(err, ERROR_ARGUMENT,
                "%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%.80s'", what, min, max,
                text);
}

static bool is_ipv6(const char *host)
{
    char bare[INET6_ADDRSTRLEN];
    struct in6_addr parsed;
    size_t len = strcspn(host, "%");
    if (len >= sizeof(bare) || (host[len] == '%' && !made_of(host + len + 1, NAME_CHARACTERS, 16)))
        return false;
    memcpy(bare, host, len);
    bare[len] = '\0';
    return inet_pton(AF_INET6, bare, &parsed) == 1;
}

/* Finds the host. Returns what follows it, or NULL. */
static const char *split_host(const char *text, char host[static HOST_SIZE])
{
    bool bracketed = text[0] == '[';
    const char *start = text + bracketed;
    size_t len = is_ipv6(text) ? strlen(text) : strcspn(start, bracketed ? "]" : ":");
    if (len >= HOST_SIZE || (bracketed && start[len] != ']'))
        return NULL;
    memcpy(host, start, len);
    host[len] = '\0';
    bool valid = is_ipv6(host) || (!bracketed && made_of(host, NAME_CHARACTERS, HOST_SIZE));
    return valid ? start + len + bracketed : NULL;
}

bool address_parse(const char *text, struct host_port *out, struct error *err)
{
    const char *rest = split_host(text, out->host);
    if (rest == NULL || (*rest != '\0' && *rest != ':'))
        return FAIL(err, ERROR_ARGUMENT,
                    "'%.80s' is not an address; write HOST:PORT, or [ADDRESS]:PORT for IPv6", text);
    out->port = DEFAULT_PORT;
    if (*rest == ':')
        out->port = made_of(rest + 1, DIGITS, 6) ? (unsigned)strtoul(rest + 1, NULL, 10) : 0;
    return (out->port >= 1 && out->port <= 65535) ||
           FAIL(err, ERROR_ARGUMENT, "'%.80s' has no valid port; use one from 1 to 65535", text);
}

void address_format(const struct host_port *address, char text[static ADDRESS_SIZE])
{
    bool ipv6 = strchr(address->host, ':') != NULL;
    (void)snprintf(text, ADDRESS_SIZE, "%s%s%s:%hu", ipv6 ? "[" : "", address->host,
                   ipv6 ? "]" : "", (unsigned short)address->port);
}
