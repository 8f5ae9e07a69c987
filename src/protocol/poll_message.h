/*
 * The bodies of MESSAGE_POLL. A node numbers every change to its config and its epochs, and a
 * poller asks for those after the last one it saw. So a quiet poll is a few bytes, however many
 * keys there are. The numbers hold for one boot of the node. See "Epochs" in docs/protocols.md.
 */
#pragma once

#include "base/clock.h"
#include "protocol/epoch.h"

#define POLL_PAGE_SIZE 65536

/* Zero asks for everything. */
struct cursor {
    struct id boot;
    uint64_t position;
};

/* Items follow it to the end of the reply: an entry and a key's epochs, both as blobs. */
struct page_header {
    struct cursor cursor;
    bool more;
    bool can_write;
    millis date; /* the node's own, to which the dates of its epochs are relative */
    node_set suspects;
    unsigned protection; /* of secrets in its memory */
    bool keeps_history;  /* it knows MESSAGE_HISTORY */
};

/* What one node says of one key. It is one allocation: release it with free(). */
struct peer_epochs {
    bool has_adopted;
    struct epoch adopted;
    millis adopted_date; /* when the node staged it; 0 if it does not hold it */
    bool full;           /* it will stage no more epochs until it adopts one */
    unsigned count;
    struct epoch held[]; /* highest first */
};

void put_cursor(struct buffer *out, const struct cursor *cursor);
void get_cursor(struct reader *in, struct cursor *cursor);
void put_page_header(struct buffer *out, const struct page_header *header);
void get_page_header(struct reader *in, struct page_header *header);

/* The caller appends put_epoch for each held epoch. */
void put_peer_epochs_header(struct buffer *out, const struct epoch *adopted, millis adopted_date,
                            bool full);
struct peer_epochs *peer_epochs_decode(struct span encoded, struct error *err);
/* Both take NULL. */
bool peer_epochs_list(const struct peer_epochs *epochs, const struct id *epoch_id);
bool peer_epochs_adopted(const struct peer_epochs *epochs, const struct id *epoch_id);
