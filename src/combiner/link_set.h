/*
 * One link to each node of a cluster, and the requests that are out on them. Any number of
 * operations, of any key files, share the links, but only one thread at a time. See "Shared links"
 * in docs/protocols.md.
 */
#pragma once

#include "combiner/commitments.h"
#include "combiner/key.h"
#include "combiner/node_health.h"
#include "protocol/attachment.h"

#include <sys/queue.h>

struct key_operation;

/* The core's actions. None may call back into it: what comes of them is an event in core.h. */
struct combiner_network {
    void *context;
    /* It goes on whatever becomes of the link. A second one for the node replaces it. */
    void (*look_up)(void *context, unsigned node);
    void (*dial)(void *context, unsigned node, const struct identity *identity,
                 const struct endpoints *endpoints);
    /* For an open link that speaks version 2. False when memory runs out. */
    bool (*attach)(void *context, unsigned node, const struct identity *identity,
                   struct attachment *attachment);
    /*
     * Frees the message. One that has `failed` set breaks the link. A released node knows a client
     * by its link, so for it `sender` names the key file that must have dialled. Else it is NULL.
     */
    void (*send)(void *context, unsigned node, const struct identity *sender,
                 struct buffer *message);
    /* No more events come for that link. */
    void (*close)(void *context, unsigned node);
    /* Optional. The core will not touch this operation again. */
    void (*ended)(void *context, struct key_operation *op);
};

enum shared_link_state {
    SHARED_LINK_NONE,
    SHARED_LINK_RESOLVING, /* there is no address to dial yet */
    SHARED_LINK_CONNECTING,
    SHARED_LINK_HANDSHAKING,
    SHARED_LINK_OPEN,
};

struct sent_request {
    TAILQ_ENTRY(sent_request) on_link;
    uint32_t tag;
    millis sent_at;
    bool may_be_held;       /* it asks only for a ticket, which a node may wait for */
    enum key_family family; /* 0 for a probe */
    struct id key_id;
    struct id pin;            /* of the key file */
    struct key_operation *op; /* NULL for a probe, and once the operation has ended */
};

struct shared_link {
    enum shared_link_state state;
    millis dialled_at;
    millis heard_at;
    millis took_to_open; /* stands for the round trip until an answer has been timed; then 0 */
    unsigned addresses;
    bool is_named;
    bool may_look_up; /* for more addresses, if it is slow to open */
    bool is_pinned;   /* the peer proved the key that the roster gives it */
    bool speaks_v2;
    bool has_served;                 /* it has answered or refused a use */
    TAILQ_HEAD(, sent_request) sent; /* oldest first */
    unsigned sent_count;
    struct commitments commitments;
    uint32_t probe_tag;  /* 0 unless a probe is out */
    bool is_probe_empty; /* it had no roster that the node could read, so a refusal will do */

    /* For policy_sync.h. */
    bool may_have_roster;   /* a newer one, which only more policies can verify */
    uint32_t policy_tag;    /* 0 unless a request is out */
    uint64_t asked_version; /* this side's, when it last asked */
    millis policy_due_at;
};

TAILQ_HEAD(operation_list, key_operation);

/* Set the first four fields, leave the rest zero, and call core_reset. */
struct link_set {
    struct node_health *health;
    struct combiner_network network;
    struct combiner_options options;
    unsigned window; /* how many operations may be in flight, and requests out on one link */

    unsigned process; /* differs from that of every process that it was forked from */
    millis now;
    millis usual_hedge;   /* the option, or longer while all nodes are slow */
    millis hedge;         /* that, or half of the time-out while they are overloaded */
    struct roster roster; /* what the links were dialled by */
    struct id roster_hash;
    struct shared_link link[NODE_SLOTS];
    unsigned stalled_dials[NODE_SLOTS]; /* since a link last opened */
    unsigned sheds[NODE_SLOTS];         /* links that the node has closed since it last replied */
    millis dial_at[NODE_SLOTS];         /* not before */
    node_set looking_up;
    bool has_changed; /* in a way that may concern any operation */
    bool was_used;    /* an operation has ended, so the process is likely to stay */
    uint32_t turn;    /* random at first; says which nodes are asked first */
    uint32_t last_tag;
    struct operation_list in_flight; /* oldest first */
    unsigned in_flight_count;
    millis wake_at;     /* the earliest of theirs, so that a tick with nothing due looks at none */
    unsigned last_busy; /* the node that last refused for being busy */
    millis last_busy_until;
    millis overloaded_until; /* several nodes have lately refused for being busy */
    unsigned held_back;      /* places in the window that stay empty because the nodes are busy */
    struct operation_list queued; /* they wait for room among those */
};

/* Looks the node's name up beside whatever else goes on, unless it has none or did so lately. */
void link_set_look_up(struct link_set *links, unsigned node);
/* It waits for a look-up only if it knows no address. */
void link_set_dial(struct link_set *links, unsigned node, const struct identity *identity);
void link_set_close(struct link_set *links, node_set nodes);
/*
 * Whether the link is open and has room in its window. A node that has gone silent over a request
 * for which nobody waits any more is passed over until it sends something.
 */
bool link_set_can_send(const struct link_set *links, unsigned node);
/* When the node last showed progress with the requests that are out. NEVER if there are none. */
millis link_set_silent_since(const struct link_set *links, unsigned node);
/* How long a node may be silent before its link is taken for dead. */
millis link_set_silence_max(const struct link_set *links);
/* Whether events that nobody has read yet could make a node usable again. */
bool link_set_expects_news(struct link_set *links, millis now);

uint32_t link_set_next_tag(struct link_set *links);
/* Returns the record of the request, which lasts until it is matched or the link closes. */
struct sent_request *link_set_ask(struct link_set *links, unsigned node,
                                  const struct identity *identity, const struct use_request *use);
/*
 * Offers the roster, unless a probe is out already. A peer with the wrong key is sent only this, as
 * it may have a newer roster.
 */
void link_set_probe(struct link_set *links, unsigned node);
/*
 * Removes the request that a reply answers, and copies it. False for an unknown tag.
 *
 * If `is_granted`, the request is for a ticket and its operation has ended, it first trades places
 * with the newest such request of the same key file. Under overload, most tickets would otherwise
 * come too late.
 */
MUST_USE bool link_set_match(struct link_set *links, unsigned node, uint32_t tag, bool is_granted,
                             struct sent_request *matched);
