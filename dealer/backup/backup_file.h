/* The backup file: the cluster's public state, and the nodes' encrypted shares. */
#pragma once

#include "protocol/backup_message.h"
#include "protocol/epoch_record.h"
#include "survey/survey.h"

/* A cluster at every limit needs about 220 MiB, and a buffer holds 256. */
#define BACKUP_MAX ((size_t)250 << 20)

/* What goes into a file. */
struct backup_contents {
    millis date;
    const struct chain *chain;
    const struct entry *roster_entry;
    const struct survey *config;
    struct span records; /* a blob for each key */
    struct span answers; /* each is a node's index in one byte, and a blob */
};

struct backup_key {
    struct id key_id;
    struct record *record;
    node_set holders;
    struct backup_answer answer[NODE_SLOTS];
    size_t place[NODE_SLOTS]; /* of this key's share in that answer */
};

/* Starts as {0}. Everything in it is public, and points into the file's bytes. */
struct backup {
    millis date;
    struct chain chain; /* with a policy */
    struct entry *roster_entry;
    struct roster roster;
    struct survey config; /* without reports */
    struct table keys;    /* a struct backup_key for each live key of the config */
};

MUST_USE bool backup_encode(const struct backup_contents *contents, struct buffer *file,
                            struct error *err);
/* Checks all that needs no admin: the chain, every signature, and Q answers for each key. */
MUST_USE bool backup_parse(struct backup *backup, struct span file, const struct id *cluster,
                           struct error *err);
void backup_free(struct backup *backup);
