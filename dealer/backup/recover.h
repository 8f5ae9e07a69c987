/* From a backup's answers to private keys. Call these in secret memory. */
#pragma once

#include "dealer/backup/backup_file.h"

/* Adds the identity if it is an admin of the backup's policy. */
MUST_USE bool recover_add_opener(struct backup_openers *openers, const struct backup *backup,
                                 const struct identity *identity, struct error *err);
/* Fails, and names the admins, unless the openers are a quorum. */
MUST_USE bool recover_check_quorum(const struct backup_openers *openers,
                                   const struct backup *backup, struct error *err);
/* Finds the holders whose shares open and fit the commitments. It fails if fewer than K do. */
MUST_USE bool recover_check_shares(const struct backup_openers *openers,
                                   const struct backup *backup, const struct backup_key *key,
                                   node_set *good, struct error *err);
/* From the shares that recover_check_shares found good. The caller frees it. */
EVP_PKEY *recover_key(const struct backup_openers *openers, const struct backup *backup,
                      const struct backup_key *key, node_set good, struct error *err);
/* Whether that is an ordinary private key, which a file can hold. */
bool recover_is_whole(const struct backup_key *key);
