/* What `split` and `keygen` share: delivering a new key, making its first client, and a test. */
#ifndef HERMES_DEALER_CLUSTER_NEW_KEY_H
#define HERMES_DEALER_CLUSTER_NEW_KEY_H

#include "config/key_file.h"
#include "dealer/cluster/deal.h"

/* Set `arguments` and leave the rest zero. */
struct enrolment {
    const struct arguments *arguments;
    struct cluster cluster;
    struct deal deal;
    struct key_file file;
    struct entry *client;
};

/* Locks the cluster, and checks that the name is free. */
MUST_USE bool enrolment_begin(struct enrolment *enrolment, struct error *err);
/* Once `deal` is prepared. `verb` starts the summary. */
MUST_USE bool enrolment_finish(struct enrolment *enrolment, const char *verb, struct error *err);
void enrolment_free(struct enrolment *enrolment);

#endif
