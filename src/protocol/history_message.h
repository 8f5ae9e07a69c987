/*
 * MESSAGE_HISTORY: what a node remembers of the others, for status. It holds ages from the node's
 * monotonic clock and no dates, so machines need not agree on the time.
 */
#pragma once

#include "base/clock.h"
#include "config/roster.h"

/* How many accusers of one node are remembered. */
#define ACCUSERS_MAX 4
#define ACCUSER_NAME_SIZE (2 * NAME_SIZE + 32)
#define REASON_SIZE 128

/* These numbers travel. Only append. */
enum note_kind {
    NOTE_DONATIONS = 1,
    NOTE_ACCUSATION = 2,
    NOTE_LINK_ALARM = 3,
    NOTE_POLICY_FORK = 4,
    NOTE_STOCK = 5,   /* about the sender: a key, and in `age` the time that its stock has left */
    NOTE_VERSION = 6, /* about the sender: its version, in `name` */
};

/* For each node: donations, the sender's own evidence, the two alarms and the accusers. */
#define NOTES_MAX (MAX_NODES * (4 + ACCUSERS_MAX))

struct note {
    enum note_kind kind;
    unsigned node; /* whom it is about */
    millis age;    /* of the last donation, or the last time that the accusation was made */
    uint64_t count;
    char name[ACCUSER_NAME_SIZE]; /* the last key, or the accuser */
    char reason[REASON_SIZE];
};

struct history {
    millis span;                     /* how far back it goes */
    char version[ACCUSER_NAME_SIZE]; /* the sender's; empty if it does not say */
    unsigned count;
    struct note notes[NOTES_MAX];
};

/* The reply is the span, as 64 bits, and then the notes. */
void put_note(struct buffer *out, const struct note *note);
/* The next note of a stock in a reply that history_decode has accepted. Skip the span first. */
bool get_stock_note(struct reader *in, struct note *note);
/* Skips the notes of stocks, of which there may be thousands. Leaves the history empty on failure.
 */
MUST_USE bool history_decode(struct history *history, struct reader *in, struct error *err);
