/*
 * Everything that a node does apart from using shares, as one state machine. It does no I/O and
 * reads no clock: its host reports events with the time, and carries out what it asks for. The
 * daemon and the simulator are two such hosts. All calls come from one thread.
 */
#ifndef HERMES_NODE_NODE_H
#define HERMES_NODE_NODE_H

#include "node/keyring.h"

/* The host's name for a link, dialled or accepted. Never 0 and never reused. */
typedef uint64_t link_id;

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
};

struct node;

/* `date` is the Unix time at `now`. It only labels epochs, so that status can show their age. */
struct node *node_new(const struct credentials *credentials, const struct node_network *network,
                      const struct node_storage *storage, millis now, millis date,
                      struct error *err);
void node_free(struct node *node);
struct keyring *node_keyring(struct node *node);
/* How the host protects secrets in memory, for status to show. */
void node_set_protection(struct node *node, unsigned protection);

/* Before node_start, the host hands back what it stored: entries first. Each is checked. */
MUST_USE bool node_restore_entry(struct node *node, struct span entry, struct error *err);
MUST_USE bool node_restore_share(struct node *node, struct span record, struct span share,
                                 millis date, struct error *err);
MUST_USE bool node_restore_adopted(struct node *node, struct span record, struct error *err);
MUST_USE bool node_start(struct node *node, millis now, struct error *err);

/* A dialled link has finished its handshake with this key. */
void node_link_opened(struct node *node, link_id link, const struct id *peer, millis now);
void node_link_closed(struct node *node, link_id link, const char *why, millis now);
/* Any message, but a MESSAGE_USE request only if service_end has left it unanswered. */
void node_receive(struct node *node, link_id link, const struct id *peer, struct span bytes,
                  millis now);
/* Call it after every batch of events, and at the time that it returns. */
millis node_tick(struct node *node, millis now);

#endif
