/* MESSAGE_BACKUP: a node's shares, encrypted so that only a quorum of admins can read them. */
#pragma once

#include "config/policy.h"

/* These keep one request to a few milliseconds, and its reply to about a page of a poll. */
#define BACKUP_ROWS_MAX 128
#define BACKUP_PAGE_SIZE 49152

/*
 * The request is the hash of the policy that the caller expects, and then 1 to BACKUP_ROWS_MAX of
 * these.
 */
struct backup_row {
    struct id key_id;
    struct id epoch_id;
    bool wants_record;
};

/* The node takes the rows in order until its page is full, and skips epochs that it lacks. */
struct backup_reply {
    unsigned rows_taken;
    struct span records; /* blobs */
    struct span answer;  /* empty if it holds none of the epochs */
};

struct backup_answer {
    struct span epoch_ids;
    struct span pieces;     /* of its key: a sealed box for each admin, in the policy's order */
    struct span ciphertext; /* of a blob for each epoch's share */
};

void put_backup_row(struct buffer *out, const struct backup_row *row);
void get_backup_row(struct reader *in, struct backup_row *row);
void put_backup_reply(struct buffer *out, const struct backup_reply *reply);
void get_backup_reply(struct reader *in, struct backup_reply *reply);

/* Appends an answer under a fresh key. The recipients are the policy's admins. */
MUST_USE bool backup_answer_seal(const struct policy *policy, unsigned node, struct span epoch_ids,
                                 struct span shares, struct buffer *out);
/* False unless every length is one that an honest node could send under this policy. */
MUST_USE bool backup_answer_decode(struct backup_answer *answer, struct span encoded,
                                   const struct policy *policy);

/* The X25519 secrets of some admins, by their position in the policy. Wipe it when done. */
struct backup_openers {
    admin_set admins;
    struct id secrets[ADMINS_MAX];
};

/* Appends the shares' blobs. False for less than a quorum, and for an answer that is not right. */
MUST_USE bool backup_answer_open(const struct backup_answer *answer, const struct policy *policy,
                                 unsigned node, const struct backup_openers *openers,
                                 struct buffer *shares);
