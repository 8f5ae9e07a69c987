/* What all parties agree on, and each message of a run carries. See "Runs" in docs/protocols.md. */
#pragma once

#include "base/id.h"
#include "base/node_set.h"

/* These numbers travel. Only append. */
enum run_kind {
    RUN_RESHARE = 1,
    RUN_HEAL = 2,
    RUN_PRESIGN = 3,
    RUN_KEYGEN = 4,
    RUN_KIND_COUNT
};

struct descriptor {
    enum run_kind kind;
    struct id key_id;
    struct id key_entry_hash;
    struct id roster_hash;
    struct id epoch_id;          /* the parent, or the epoch to heal */
    node_set members;            /* in a heal, the donors */
    unsigned initiator;          /* the leader, or the node to heal; it need not be a member */
    struct id boots[NODE_SLOTS]; /* so that a node which has restarted stays out */
    struct id nonce;

    /* A reshare past stranded nodes only: the new epoch's number. Otherwise 0. */
    uint64_t number;

    /* Presigning only. */
    node_set signers;
    unsigned batch_size;
    bool for_clients; /* the leader has demand of its own */
};

/* The members and the initiator. */
node_set descriptor_parties(const struct descriptor *descriptor);
void put_descriptor(struct buffer *out, const struct descriptor *descriptor);
MUST_USE bool descriptor_decode(struct descriptor *descriptor, struct span encoded,
                                struct error *err);
