/* Getting keys reshared. A leader is only asked: the dealer believes nothing but its own polls. */
#ifndef HERMES_DEALER_CHANGES_RESHARE_DRIVER_H
#define HERMES_DEALER_CHANGES_RESHARE_DRIVER_H

#include "dealer/cluster/session.h"

enum job_state {
    ERRAND_OPEN,    /* the next leader gets it */
    ERRAND_ASKED,   /* the leader has not answered yet */
    ERRAND_CLAIMED, /* the leader says that `epoch` is adopted */
    ERRAND_DONE,
    ERRAND_FAILED,
};

/* One key to reshare, as a row of a table. Set the id and the name, and leave the rest zero. */
struct reshare_job {
    struct id key_id;
    char name[NAME_SIZE];
    enum job_state state;
    unsigned failures;
    struct epoch before; /* zero ranks below every epoch */
    struct epoch epoch;
    node_set adopters;
    struct error why;
};

/* As the admin: lets each key stage one more epoch and, if `unsafe`, heal with few witnesses. */
void leaders_permit(struct cluster *cluster, const struct table *reshare_jobs, bool unsafe);
/* After a poll. Every errand that does not end as ERRAND_DONE has its `why`. */
void leaders_reshare(struct cluster *cluster, const struct table *reshare_jobs, bool quiet);

#endif
