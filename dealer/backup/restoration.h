/* What the parts of `restore` share. */
#pragma once

#include "dealer/backup/recover.h"
#include "dealer/cluster/session.h"

struct chosen_key {
    struct id key_id;
    const struct survey_item *item; /* the backup's */
    const struct backup_key *shares;
    node_set good; /* the holders whose shares passed their check */
};

/* Set `arguments` and leave the rest zero. */
struct restoration {
    const struct arguments *arguments;
    struct cluster cluster;
    struct buffer file;
    struct backup backup;
    struct backup_openers openers;
    struct table keys;    /* of struct chosen_key, which it owns */
    struct table clients; /* the backup's items that are to be signed anew */
    bool is_needless;     /* by --ensure: the nodes have all that it would bring back */
};

/*
 * In revival_plan.c. Surveys the nodes, takes the backup's policies and roster if they are newer,
 * and prints what would be brought back. It sends the nodes nothing from the backup.
 */
MUST_USE bool revival_plan(struct restoration *restoration, struct error *err);
/* Drops what the nodes have deleted or revoked, and the clients that they still have. */
MUST_USE bool revival_narrow(struct restoration *restoration, struct error *err);
/* The threshold that the key will get. */
unsigned revival_threshold(const struct restoration *restoration, const struct chosen_key *key);

/* In revival.c. Carries out the plan. */
MUST_USE bool revival_run(struct restoration *restoration, struct error *err);
