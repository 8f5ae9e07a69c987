/*
 * Getting keys reshared (docs/protocols.md, "Passes"). The dealer asks a node to lead, and then
 * polls all nodes to check what the leader claims.
 */
#pragma once

#include "dealer/cluster/session.h"

enum job_state {
    JOB_OPEN,    /* the next leader gets it */
    JOB_ASKED,   /* the leader has not answered yet */
    JOB_CLAIMED, /* the leader says that `epoch` is adopted */
    JOB_DONE,
    JOB_FAILED,
};

/* One key to reshare, as a row of a table. Set the id and the name, and leave the rest zero. */
struct reshare_job {
    struct id key_id;
    char name[NAME_SIZE];
    enum job_state state;
    unsigned failures;
    struct epoch before; /* zero ranks below every epoch */
    struct epoch epoch;
    node_set stranded; /* they cannot lead, since they use no epoch below their own */
    node_set adopters;
    struct error why;
};

/* As the admin: lets each key stage one more epoch and, if `unsafe`, heal with few witnesses. */
void reshare_permit(struct cluster *cluster, const struct table *jobs, bool unsafe);
/* Call it after a poll. It sets `why` in every job that does not end as JOB_DONE. */
void reshare_drive(struct cluster *cluster, const struct table *jobs, bool quiet);
