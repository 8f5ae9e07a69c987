/*
 * One link to each node of a cluster, and the requests that are out on them. Any number of
 * operations share the links, but only one thread at a time. See "Channels" in docs/protocols.md.
 */
#pragma once

#include "combiner/node_health.h"
#include "hermes/combiner.h"
#include "protocol/message.h"
#include "protocol/use_message.h"

#include <sys/queue.h>

/* The core's actions. None may call back into it: what comes of them is an event in core.h. */
struct combiner_network {
    void *context;
    void (*look_up)(void *context, unsigned node);
    void (*dial)(void *context, unsigned node, const struct endpoints *endpoints);
    /* Frees the message. One that has `failed` set breaks the link. */
    void (*send)(void *context, unsigned node, struct buffer *message);
    /* Also cancels a look-up. No more events come for that link. */
    void (*close)(void *context, unsigned node);
};

enum shared_link_state {
    SHARED_LINK_NONE,
    SHARED_LINK_RESOLVING,
    SHARED_LINK_CONNECTING,
    SHARED_LINK_HANDSHAKING,
    SHARED_LINK_OPEN,
};

struct sent_request {
    struct sent_request *next;
    uint32_t tag;
    millis sent_at;
    struct key_operation *op; /* NULL for a probe, and once the operation has ended */
};

struct shared_link {
    enum shared_link_state state;
    millis dialled_at;
    bool has_other_address;
    bool is_pinned;            /* the peer proved the key that the roster gives it */
    struct sent_request *sent; /* oldest first */
    unsigned sent_count;
    uint32_t probe_tag;  /* 0 unless a probe is out */
    bool is_probe_empty; /* it had no roster that the node could read, so a refusal will do */

    /* For policy_sync.h. */
    bool speaks_v2;
    bool may_have_roster;   /* a newer one, which only more policies can verify */
    uint32_t policy_tag;    /* 0 unless a request is out */
    uint64_t asked_version; /* this side's, when it last asked */
    millis policy_due_at;
};

/* Set the first four fields and leave the rest zero. */
struct link_set {
    struct node_health *health;
    struct combiner_network network;
    struct combiner_options options;
    unsigned window; /* how many requests may be out on one link */

    millis now;
    struct roster roster; /* what the links were dialled by */
    struct id roster_hash;
    struct shared_link link[NODE_SLOTS];
    uint32_t last_tag;
    TAILQ_HEAD(, key_operation) operations; /* in flight, oldest first */
};

/* Looks the node's name up first if its addresses have failed. */
void link_set_dial(struct link_set *links, unsigned node);
void link_set_dial_at(struct link_set *links, unsigned node, const struct endpoints *endpoints);
void link_set_close(struct link_set *links, node_set nodes);
/* Whether the link is open, is not being probed, and has room in its window. */
bool link_set_can_send(const struct link_set *links, unsigned node);

uint32_t link_set_next_tag(struct link_set *links);
void link_set_ask(struct link_set *links, unsigned node, struct key_operation *op,
                  const struct use_request *use);
/* Offers the roster. A peer with the wrong key is sent only this, as it may have a newer roster. */
void link_set_probe(struct link_set *links, unsigned node);
/* Removes the request that a reply answers, and gives its operation. False for an unknown tag. */
MUST_USE bool link_set_match(struct link_set *links, unsigned node, uint32_t tag,
                             struct key_operation **op);
/* Replies that are still due to this operation will be discarded. */
void link_set_forget(struct link_set *links, const struct key_operation *op);
