#include "config/typed_address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define LABEL_MAX 63
#define ANY_ADDRESS                                                                                \
    "stands for every address of a host, so it cannot be dialled; give the node's own address "    \
    "(only --listen and --metrics of hermes-auxd take this one)"
#define GROUP_ADDRESS "is a multicast or broadcast address; give the address of one host"

/* Each of the fault_ functions returns the cause and its cure, or NULL if there is no fault. */
static const char *fault_of_ipv4(const uint8_t bytes[static 4], enum address_use use)
{
    if (memcmp(bytes, "\0\0\0\0", 4) == 0)
        return use == ADDRESS_TO_DIAL ? ANY_ADDRESS : NULL;
    if (bytes[0] == 0)
        return "is in 0.0.0.0/8, where no host is; check its first number";
    return bytes[0] >> 4 == 0xe || memcmp(bytes, "\xff\xff\xff\xff", 4) == 0 ? GROUP_ADDRESS : NULL;
}

static const char *fault_of_ipv6(const char *host, bool is_bracketed, enum address_use use)
{
    char bare[HOST_SIZE];
    char port[8];
    struct in6_addr address = {0};
    (void)snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(host, "%"), host);
    (void)snprintf(port, sizeof(port), ":%d", DEFAULT_PORT);
    (void)inet_pton(AF_INET6, bare, &address);
    if (!is_bracketed && strcmp(strrchr(host, ':'), port) == 0)
        return "has its port inside the IPv6 address; write [ADDRESS]:PORT";
    if (IN6_IS_ADDR_V4MAPPED(&address))
        return fault_of_ipv4(address.s6_addr + 12, use);
    if (IN6_IS_ADDR_UNSPECIFIED(&address))
        return use == ADDRESS_TO_DIAL ? ANY_ADDRESS : NULL;
    if (IN6_IS_ADDR_LINKLOCAL(&address) && strchr(host, '%') == NULL)
        return "is link-local and names no interface; write [ADDRESS%INTERFACE]:PORT";
    return IN6_IS_ADDR_MULTICAST(&address) ? GROUP_ADDRESS : NULL;
}

/* The resolver takes such a host for an IPv4 address, with octal, hexadecimal or missing parts. */
static bool has_only_numbers(const char *host)
{
    for (const char *label = host; *label != '\0';) {
        size_t len = strcspn(label, ".");
        size_t digits = strncasecmp(label, "0x", 2) == 0
                            ? 2 + strspn(label + 2, DIGITS "abcdefABCDEF")
                            : strspn(label, DIGITS);
        if (len == 0 || digits != len)
            return false;
        label += len + (label[len] == '.');
    }
    return true;
}

static const char *fault_of_numbers(const char *host, enum address_use use)
{
    uint8_t bytes[4];
    if (inet_pton(AF_INET, host, bytes) == 1)
        return fault_of_ipv4(bytes, use);
    if (strpbrk(host, "xX") != NULL)
        return "has a hexadecimal number; write an IPv4 address as four decimal numbers";
    if (strchr(host, '.') == NULL)
        return "has a number in place of a host; write HOST:PORT";
    for (const char *at = host; *at != '\0'; at++) {
        if ((at == host || at[-1] == '.') && at[0] == '0' && strspn(at, DIGITS) > 1)
            return "has a number with a leading zero, which would be read as octal; leave it out";
    }
    return "is not an IPv4 address; write four numbers from 0 to 255";
}

static const char *fault_of_name(const char *host)
{
    for (const char *label = host; *label != '\0';) {
        size_t len = strcspn(label, ".");
        if (len == 0 || len > LABEL_MAX || label[0] == '-')
            return "is not a host name; each part between dots needs 1 to 63 characters, and may "
                   "not begin with '-'";
        label += len + (label[len] == '.');
    }
    return NULL;
}

bool typed_address_parse(const char *text, enum address_use use, struct host_port *out,
                         struct error *err)
{
    if (!address_parse(text, out, err))
        return false;
    /* A common way to write every address, with which a node of 0.1.0 may be running. */
    if (use == ADDRESS_TO_LISTEN_ON && strncmp(text, "0:", 2) == 0 && strcmp(out->host, "0") == 0)
        return true;
    const char *fault = NULL;
    if (strchr(out->host, ':') != NULL)
        fault = fault_of_ipv6(out->host, text[0] == '[', use);
    else if (has_only_numbers(out->host))
        fault = fault_of_numbers(out->host, use);
    else
        fault = fault_of_name(out->host);
    return fault == NULL || FAIL(err, ERROR_ARGUMENT, "'%.80s' %s", text, fault);
}
