/* The answers to one RSA request, sorted by epoch, and the search for k of them that verify. */
#pragma once

#include "protocol/use_message.h"

/* Set the first two fields and leave the rest zero. */
struct rsa_answers {
    const struct public_key *key;
    struct span x;

    struct answer_group *groups; /* highest epoch first */
    unsigned groups_opened[NODE_SLOTS];
    unsigned refreshes[NODE_SLOTS];
    bool saw_wrong_answer; /* k answers for one epoch did not verify */
    bool out_of_memory;    /* then no verdict on an answer can be trusted */

    const struct answer_group *winner; /* NULL until there is a result */
    node_set winning_set;
    struct buffer result;
};

/* Takes a node's reply, and begins to search the sets of answers that it completes. */
MUST_USE bool rsa_answers_add(struct rsa_answers *answers, unsigned node,
                              const struct use_reply *reply, struct error *err);
/* Tries a few more sets, so that the caller can keep its deadline. True if some may be left. */
bool rsa_answers_search(struct rsa_answers *answers);
/* Whether a node that has replied could help by being asked again, and for which epoch. */
bool rsa_answers_next_question(struct rsa_answers *answers, unsigned node, struct id *epoch_id);
/* Once there is a result: which nodes answered for its epoch rightly, and which wrongly. */
void rsa_answers_judge(struct rsa_answers *answers, node_set *right, node_set *wrong);
void rsa_answers_free(struct rsa_answers *answers);
