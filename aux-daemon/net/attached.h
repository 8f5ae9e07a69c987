/*
 * The key files that have proved themselves on one inbound link, so that each proof is verified
 * once. It records no rights: those are looked up for every request. For the network thread.
 */
#pragma once

#include "node/keyring.h"
#include "protocol/attachment.h"

#define ATTACHED_PER_LINK_MAX 4096
#define ATTACHED_MAX 262144
/* A link may remember this many even when the others have used up ATTACHED_MAX. */
#define ATTACHED_PER_LINK_MIN 16
/* Anyone can make up keys, and each proof costs a verification. This many pass between renewals. */
#define UNKNOWN_PROOFS_MAX 32
#define UNKNOWN_PROOFS_IN_ALL_MAX 256

/* Of all links. Setting `unknown_proofs` to 0 renews that allowance. */
struct attached_totals {
    size_t pins;
    unsigned unknown_proofs;
};

/* Set the first three fields and leave the rest zero. */
struct attached {
    struct keyring *ring;
    struct attached_totals *totals;
    struct id exporter;
    struct table pins;
    size_t next_to_forget;
    unsigned unknown_proofs;
};

enum attach_verdict {
    ATTACH_CLIENT,    /* proved, and a valid key file */
    ATTACH_OTHER,     /* proved, but revoked, unknown or of another role */
    ATTACH_UNCHECKED, /* not a valid key file, and the link has brought too many such proofs */
    ATTACH_FALSE,
};

MUST_USE enum attach_verdict attached_check(struct attached *attached,
                                            const struct attachment *attachment);
/* One of them that is a valid key file, or NULL. It lasts until the next call of attached_check. */
const struct id *attached_find_client(const struct attached *attached);
void attached_renew_allowance(struct attached *attached);
void attached_free(struct attached *attached);
