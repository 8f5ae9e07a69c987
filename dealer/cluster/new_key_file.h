/* Making a key file, and trying a key out through the nodes. */
#pragma once

#include "dealer/cluster/session.h"
#include "hermes/combiner.h"

/* A key file for this identity, in memory. */
MUST_USE bool client_file_make(struct key_file *file, const struct cluster *cluster,
                               const struct entry *key_entry, const struct identity *identity,
                               const char *name, unsigned rights, struct error *err);
/* Makes a new client, prepares its file at --out, and returns its signed entry. */
struct entry *client_enrol(struct key_file *file, struct cluster *cluster,
                           const struct entry *key_entry, const char *name,
                           const struct arguments *arguments, struct error *err);
/* With what the roster's host names resolve to here and now. */
MUST_USE bool client_file_encode(struct key_file *file, struct buffer *pem, struct error *err);
/* Warns if a released provider could not read the file that is written at `path`. */
void client_file_warn(const struct key_file *file, const char *path);
/* Asks every node for one operation that the file allows. Takes over the file's contents. */
MUST_USE bool client_try(struct key_file *file, struct node_check *node_check, struct error *err);
/* The same, but it only needs a verified result. */
MUST_USE bool client_confirm(const struct cluster *cluster, struct key_file *file,
                             struct error *err);
