/*
 * MESSAGE_HISTORY: what a node remembers of the others, for status. It holds ages from the node's
 * monotonic clock and no dates, so machines need not agree on the time.
 */
#ifndef HERMES_PROTOCOL_HISTORY_MESSAGE_H
#define HERMES_PROTOCOL_HISTORY_MESSAGE_H

#include "node/peers/suspects.h"

/* These numbers travel. Only append. */
enum note_kind {
    NOTE_DONATIONS = 1,
    NOTE_ACCUSATION = 2,
};

/* For each node: donations, the sender's own evidence, and the accusers. */
#define NOTES_MAX (MAX_NODES * (2 + ACCUSERS_MAX))

struct note {
    enum note_kind kind;
    unsigned node; /* whom it is about */
    millis age;    /* of the last donation, or the last time that the accusation was made */
    uint64_t count;
    char name[ACCUSER_NAME_SIZE]; /* the last key, or the accuser */
    char reason[REASON_SIZE];
};

struct history {
    millis span; /* how far back it goes */
    unsigned count;
    struct note notes[NOTES_MAX];
};

struct inbound_request;

MUST_USE bool history_serve(struct node *node, struct inbound_request *call, struct error *err);
/* Leaves the history empty on failure. */
MUST_USE bool history_decode(struct history *history, struct reader *in, struct error *err);

#endif
