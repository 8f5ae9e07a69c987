/* What a session is in the middle of, from a function such as C_SignInit to its last one. */
#pragma once

#include "pkcs11/token.h"

/* A session may have one task for each. */
enum purpose {
    TO_FIND,
    TO_DIGEST,
    TO_SIGN,
    TO_VERIFY,
    TO_DECRYPT,
    PURPOSE_COUNT,
};

struct task {
    enum purpose purpose;
    const struct token *token;
    const struct mechanism *mechanism;

    enum hash hash; /* this and the next three are from the mechanism's parameter */
    enum hash mask_hash;
    size_t salt_len;
    struct buffer label;

    bool has_parts;     /* the input has begun to come in parts */
    EVP_MD_CTX *digest; /* of those, if the mechanism hashes */
    struct buffer held; /* otherwise the parts themselves; or the handles that a search found */
};

/* Readies the task for input. */
CK_RV task_choose(struct task *task, const struct mechanism *mechanism);
/* Without a hash, all parts together may have `limit` bytes. */
CK_RV task_add(struct task *task, struct span part, size_t limit);
/* The parts, or their digest. It lasts as long as the task. */
CK_RV task_end_input(struct task *task, struct span *input);
void task_free(struct task *task);
