/* The names and addresses that operators type. */
#pragma once

#include "base/reader.h"

#define NAME_SIZE 65
#define HOST_SIZE 254
#define ADDRESS_SIZE (HOST_SIZE + 8)
#define DEFAULT_PORT 7411

struct host_port {
    char host[HOST_SIZE]; /* an IPv6 address has no brackets here */
    unsigned port;
};

/* `what` is for the message: "node", "key" or "client". */
MUST_USE bool name_check(const char *name, const char *what, struct error *err);
void get_name(struct reader *in, char name[static NAME_SIZE]);

/* Decimal digits only. `what` is for the message. */
MUST_USE bool number_parse(const char *text, const char *what, uint64_t min, uint64_t max,
                           uint64_t *number, struct error *err);

/* HOST, HOST:PORT, IPV6, [IPV6] or [IPV6]:PORT. */
MUST_USE bool address_parse(const char *text, struct host_port *out, struct error *err);
/* Always with the port. */
void address_format(const struct host_port *address, char text[static ADDRESS_SIZE]);
