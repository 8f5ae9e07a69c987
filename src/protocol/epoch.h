/* The name of an epoch, which is one sharing of a key. See "Epochs" in docs/protocols.md. */
#pragma once

#include "base/id.h"
#include "crypto/scheme.h"

/* The most epochs of one key that a node lists. */
#define LISTED_EPOCHS_MAX 64

/* From a peer this is only a claim. The record whose hash is `id` is the proof. */
struct epoch {
    struct id id;
    uint64_t key_generation;
    uint64_t roster_generation;
    uint64_t number;
    const struct scheme *scheme;
    unsigned threshold;
    node_set eligible; /* the indices that may ever hold a share of it */
    node_set nodes;    /* in both its roster and `eligible` */
};

/* By rank: key generation, roster generation, number, id. */
int epoch_compare(const struct epoch *a, const struct epoch *b);
/* In every field. */
bool epoch_equal(const struct epoch *a, const struct epoch *b);

void put_epoch(struct buffer *out, const struct epoch *epoch);
void get_epoch(struct reader *in, struct epoch *epoch);
