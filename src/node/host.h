/* What a host gives a node, and the helpers through which every part of the node uses it. */
#pragma once

#include "base/clock.h"
#include "protocol/epoch_record.h"

/* The host's name for a link, dialled or accepted. Never 0 and never reused. */
typedef uint64_t link_id;

/* Who is at the other end of a link. */
struct link_peer {
    struct id pin;
    struct id exporter; /* the same at both ends, and on no other link; zero for a client */
    bool speaks_v2;
};

enum log_level {
    LOG_LEVEL_EVENT,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_REFUSAL, /* caused by a peer, who could cause many */
};

/* None of these may call back into the node. Links that have closed are ignored. */
struct node_network {
    void *context;
    /* Later gives node_link_opened or node_link_closed. */
    link_id (*dial)(void *context, const char *address);
    void (*send)(void *context, link_id link, struct span message);
    /* Still delivers what was sent. */
    void (*close)(void *context, link_id link);
    void (*log)(void *context, enum log_level level, const char *line);
    /* Optional. The link has proved its peer's address, so no link that has not may displace it. */
    void (*favour)(void *context, link_id link);
};

/* Each returns true only once its change would survive a power cut. */
struct node_storage {
    void *context;
    bool (*save_entry)(void *context, const struct entry *entry, struct error *err);
    bool (*save_share)(void *context, const struct record *record, struct span share, millis date,
                       struct error *err);
    bool (*save_adopted)(void *context, const struct record *record, struct error *err);
    bool (*erase_share)(void *context, const struct record *record, struct error *err);
    bool (*erase_key)(void *context, const struct id *key_id, struct error *err);
    bool (*try_write)(void *context, struct error *err);
    bool (*erase_entry)(void *context, const struct id *subject, struct error *err);
    /* With the pin of the node that stored them. From then on, version 0.1.0 refuses to start. */
    bool (*save_policies)(void *context, const struct chain *chain, const struct id *pin,
                          struct error *err);
    bool (*save_manifest_page)(void *context, const struct id *hash, struct span page,
                               struct error *err);
    /* Those for all peers, in one secret file. No bytes erase it. */
    bool (*save_link_keys)(void *context, struct span keys, struct error *err);
    bool (*save_roster_notes)(void *context, struct span notes, struct error *err);
};

/* Secret memory that peers may fill. Each node of the roster gets an equal part of each amount. */
struct node_limits {
    size_t run_bytes; /* messages that wait for their round; it applies only while `is_scarce` */
    size_t presign_bytes; /* batches that are being made */
    size_t stock_bytes;   /* the keys of finished batches */
    bool (*is_scarce)(void);
    /* What a leader keeps for keys with no spare node: seconds of demand, and a cap for all. */
    unsigned reserve_seconds;
    unsigned reserve_max;
};

enum alarm {
    ALARM_LINK,        /* the last proof of a link key failed, in either direction */
    ALARM_POLICY_FORK, /* the peer has another policy of the same version */
    ALARM_COUNT
};

#define WRITE_RETRY_PERIOD 1000

struct node;

void node_log(struct node *node, enum log_level level, const char *format, ...) PRINTF_LIKE(3, 4);
/* Frees the message. */
void node_send(struct node *node, link_id link, struct buffer *message);
/* True once the time has come. Until then it makes sure of a tick at that time. */
bool node_is_due(struct node *node, millis time);
/* Asks for another tick at once. */
void node_wake_now(struct node *node);
/* Asks for a round of polls as soon as the present one ends. */
void node_poll_soon(struct node *node);
/* Offers the roster on a link that was dialled, and under a policy the chain's head. */
void node_offer_config(struct node *node, link_id link, uint64_t their_version);
/* Raises or clears an alarm about a peer. A raised one is logged and audited, and status shows it.
 */
void node_set_alarm(struct node *node, enum alarm alarm, unsigned peer, bool is_raised);
/* Logs a failed write, and keeps the node out of new epochs until it can write again. */
void node_note_write_failure(struct node *node, const struct error *why);
/* The other nodes of the newest roster, or none if this node is no longer in it. */
node_set node_peers(const struct node *node);
/* By the last poll. Both count this node too. */
node_set node_reachable(const struct node *node);
node_set node_writable(const struct node *node);
const char *node_name(const struct node *node, unsigned index);
