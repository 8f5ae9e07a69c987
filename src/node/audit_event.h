/* What a node tells its host for the audit log. No field ever holds a secret. */
#pragma once

#include "base/error.h"
#include "base/id.h"

#include <stdint.h>

struct roster;
struct use_request;

enum event_kind {
    EVENT_USE,
    EVENT_REFUSAL,
    EVENT_ROSTER,
    EVENT_KEY, /* a key entry, from a split, a generation or a new deal */
    EVENT_DELETE,
    EVENT_GRANT,
    EVENT_REVOKE,
    EVENT_PERMIT,
    EVENT_STAGE,
    EVENT_ADOPT,
    EVENT_ERASE,
    EVENT_DONATE,  /* this node gave its part of a heal to `peer` */
    EVENT_HEAL,    /* this node was healed */
    EVENT_SUSPECT, /* `peer` was accused of cheating */
    EVENT_POLICY,
    EVENT_POLICY_FORK,
    EVENT_LINK_ALARM,
    EVENT_BACKUP,
    EVENT_KIND_COUNT
};

/* What does not apply is NULL or 0. The strings last only as long as the call. */
struct node_event {
    enum event_kind kind;
    const char *key;
    const char *client;
    const struct id *pin; /* the client's, which is all that is known of it once it is revoked */
    const char *operation;
    const char *peer;          /* who was refused */
    const struct id *peer_pin; /* its key; NULL stands for the sender of the message in hand */
    bool from_stranger;        /* anyone could cause any number of these */
    const struct error *error; /* why */
    uint64_t epoch;
    uint64_t generation;
    const char *detail;
    const char *by; /* the admins or the issuer who made a change */
    bool caught_up; /* the change was made while this node was absent or out of touch */
    const struct roster *roster_before;
    const struct roster *roster;
    const struct use_request *use; /* by `peer_pin`; only if it asks for the use of a share */
};
