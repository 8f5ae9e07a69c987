/* A TLS 1.3 client of a server on loopback. It resumes no session, so the server always signs. */
#ifndef BENCH_VISITOR_H
#define BENCH_VISITOR_H

#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdint.h>

/* Threads may share one. */
struct visitor {
    SSL_CTX *context;
    uint16_t port;
    bool speaks_first; /* it asks for a page, and does not wait for a greeting */
};

/* One connection, up to the first bytes of the server's answer. */
bool visitor_visit(void *visitor);

#endif
