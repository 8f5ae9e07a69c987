/*
 * A TLS handshake empties the thread's queue of OpenSSL errors, which is the host's too. So that is
 * set aside for each step of one. OpenSSL does not tell where its marks were, so they all
 * come back on top.
 */
#pragma once

#include "base/buffer.h"

struct error_queue {
    struct buffer errors;
    unsigned marks;
};

/* Leaves the queue empty. */
struct error_queue error_queue_take(void);
/* Replaces the queue's contents, and frees the copy. */
void error_queue_restore(struct error_queue *copy);
