/* The socket addresses behind a HOST:PORT. */
#pragma once

#include "config/names.h"

#include <netinet/in.h>

#define ENDPOINTS_MAX 4

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct endpoints {
    unsigned count;
    union endpoint at[ENDPOINTS_MAX];
};

socklen_t endpoint_len(const union endpoint *endpoint);
bool endpoint_equal(const union endpoint *a, const union endpoint *b);
void endpoint_format(const union endpoint *endpoint, char text[static ADDRESS_SIZE]);

/* Does nothing if the list is full or has the address. */
void endpoints_add(struct endpoints *list, const struct sockaddr *address, socklen_t len);
/* Blocks while it looks a name up. Leaves `out` as it was on failure. */
MUST_USE bool endpoints_resolve(const char *address, struct endpoints *out, struct error *err);
/* Never blocks: takes numeric addresses separated by spaces. False if there is none. */
bool endpoints_parse(const char *text, struct endpoints *out);
/* The reverse. Addresses that do not fit are left out. */
void endpoints_format(const struct endpoints *endpoints, char *text, size_t size);
/* Moves the first address to the end, so that a silent one does not hide the others for ever. */
void endpoints_rotate(struct endpoints *endpoints);
