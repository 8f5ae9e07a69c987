/* An epoch's public facts, whose hash is its id. See "Epochs" in docs/protocols.md. */
#pragma once

#include "config/authority.h"
#include "config/key_entry.h"
#include "config/roster.h"
#include "protocol/epoch.h"

#include <stdatomic.h>

#define RECORD_FORMAT 1
#define RESHARES_MAX (UINT64_C(1) << 32)
#define DEAL_NUMBER_MAX (UINT64_C(1) << 48)

struct record_fields {
    const struct entry *key_entry;
    const struct entry *roster_entry;
    struct id parent; /* zero for a deal */
    uint64_t number;
    uint64_t reshares; /* since the deal */
    node_set eligible;
    node_set members; /* the nodes that made it */
    struct span commitments;
};

/* Immutable and reference-counted, so threads may share it. */
struct record {
    struct epoch epoch;
    struct record_fields fields;
    struct key_entry key;
    struct public_key public_key;
    struct buffer encoded;
    atomic_uint references;
};

/* For entries that were already verified. */
struct record *record_build(const struct record_fields *fields, struct error *err);
/* Checks that both entries are valid under the chain, unless that is NULL. */
struct record *record_verify(struct span encoded, const struct chain *chain, struct error *err);
struct record *record_retain(struct record *record);
void record_release(struct record *record);

struct sharing record_sharing(const struct record *record);
MUST_USE bool record_accepts_share(const struct record *record, unsigned index, struct span share);
