/* For --ensure: whether keys and clients are as asked, by the survey. Nothing here changes them. */
#pragma once

#include "dealer/cluster/session.h"

/* Fails, naming the difference, unless the client has the rights, the rate and the file asked for.
 */
MUST_USE bool ensure_client(const struct cluster *cluster, const struct arguments *arguments,
                            const struct survey_item *key, const char *name, struct error *err);
/* The same for the threshold and first client of the key that `split` or `keygen` would make. */
MUST_USE bool ensure_key(const struct cluster *cluster, const struct arguments *arguments,
                         const struct survey_item *key, struct error *err);
/* Whether the file of --proposal holds this grant, and --out is its key file. */
bool ensure_is_grant_proposed(const struct cluster *cluster, const struct arguments *arguments,
                              const struct survey_item *key);
/* Whether the key has this threshold, can sign, and has a share on every node that answers. */
bool ensure_is_dealt(const struct cluster *cluster, const struct survey_item *key,
                     unsigned threshold);
/* True with --ensure if the file has this key's private half, and needs no passphrase. */
bool ensure_private_key(const struct arguments *arguments, const char *path,
                        const struct key_entry *key);
/* Fails if the survey could have missed a key or a client of this name. */
MUST_USE bool ensure_can_tell(const struct cluster *cluster, const struct arguments *arguments,
                              const char *key_name, struct error *err);
