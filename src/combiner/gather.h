/* How the combiner gathers a result from the nodes: one row for each key family. */
#pragma once

#include "combiner/operation.h"

struct gather_ops {
    size_t state_size; /* op->state starts as this many zero bytes */
    /* Optional. Prepares what all operations on the key share. */
    bool (*load_key)(struct combiner_key *key, struct error *err);
    /* Before it has a link set. It sets op->is_over if it has the result without asking. */
    bool (*begin)(struct key_operation *op, struct error *err);
    /* Optional. For when the operation gets, and loses, its place in flight. */
    bool (*enter)(struct key_operation *op, struct error *err);
    void (*leave)(struct key_operation *op);
    /* Returning false fails that node. */
    bool (*take_reply)(struct key_operation *op, unsigned node, const struct use_reply *reply,
                       struct error *err);
    /* Optional. For a reply whose operation has ended, if a later one could use a part of it. */
    void (*take_late_reply)(struct shared_link *link, const struct id *key_id,
                            const struct use_reply *reply);
    /* Sends what is due. Returns when to call it again, or NEVER if the operation is over. */
    millis (*advance)(struct key_operation *op);
    /* Completes op->result, and tells the nodes' health what the operation found. */
    bool (*finish)(struct key_operation *op, struct error *err);
    void (*release)(struct key_operation *op);
};

extern const struct gather_ops rsa_gather;
extern const struct gather_ops ecdsa_gather;
extern const struct gather_ops frost_gather;

static inline const struct gather_ops *gather_of_family(enum key_family family)
{
    static const struct gather_ops *const rows[] = {
        [FAMILY_RSA] = &rsa_gather,
        [FAMILY_EC] = &ecdsa_gather,
        [FAMILY_ED25519] = &frost_gather,
    };
    _Static_assert(COUNT_OF(rows) == FAMILY_COUNT, "every key family needs a row");
    return rows[family];
}

static inline const struct gather_ops *gather_of(const struct combiner_key *key)
{
    return gather_of_family(key->public_key.family);
}
