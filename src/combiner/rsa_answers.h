/* The answers to one RSA request, sorted by epoch, and the search for k of them that verify. */
#ifndef HERMES_COMBINER_RSA_ANSWERS_H
#define HERMES_COMBINER_RSA_ANSWERS_H

#include "base/clock.h"
#include "protocol/use_message.h"

struct tally_group;

/* Set the first three fields and leave the rest zero. */
struct tally {
    const struct public_key *key;
    struct span x;
    millis deadline;

    struct tally_group *groups; /* highest epoch first */
    unsigned groups_opened[NODE_SLOTS];
    unsigned refreshes[NODE_SLOTS];
    bool saw_wrong_answer; /* k answers for one epoch did not verify */
    bool out_of_memory;    /* then no verdict on an answer can be trusted */

    const struct tally_group *winner; /* NULL until there is a result */
    node_set winning_set;
    struct buffer result;
};

/* Takes a node's reply, and tries every set of answers that it completes. */
MUST_USE bool tally_add(struct tally *tally, unsigned node, const struct use_reply *reply,
                        struct error *err);
/* Whether a node that has replied could help by being asked again, and for which epoch. */
bool tally_next_question(struct tally *tally, unsigned node, struct id *epoch_id);
/* Once there is a result: which nodes answered for its epoch rightly, and which wrongly. */
void tally_judge(struct tally *tally, node_set *right, node_set *wrong);
void tally_free(struct tally *tally);

#endif
