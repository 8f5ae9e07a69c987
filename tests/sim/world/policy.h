/*
 * Policies in a simulated cluster. Once there is one, the functions of actors.h sign with the first
 * quorum of its admins, and call on a link with that quorum's rights.
 */
#pragma once

#include "world/actors.h"

/* Sets have a bit for each of sim->admins, named a0 to a5. The first is sim->admin. */
struct sim_policy {
    admin_set admins;
    unsigned quorum;
    unsigned issuers;  /* the first so many of sim->issuers: i0 with the prefix "i0-", and so on */
    uint32_t keys_max; /* of each issuer */
    bool link_keys;
    bool backups;
};

/* Makes the next policy, applies it on these nodes, and waits for their answers. */
void sim_set_policy(struct sim *sim, struct sim_policy wish, node_set nodes);

/* The next policy, unsigned. Its manifest lists the valid entries of running nodes and of records.
 */
struct policy *sim_policy_draft(struct sim *sim, struct sim_policy wish, struct manifest *manifest);
/* Frees the draft. */
struct policy *sim_policy_sign(const struct sim *sim, struct policy *draft, admin_set signers);
/* A MESSAGE_PROPOSE's body, from the admins who have signed the policy. */
void sim_put_proposal(const struct sim *sim, struct buffer *body, const struct policy *policy);
/* Sends the proposal, the pages unless that is NULL, and the policy, on one link. Takes no step. */
struct sim_call *sim_policy_send(struct sim *sim, const struct id *pin, unsigned node,
                                 const struct policy *policy, const struct manifest *manifest);
/* The first quorum of the newest policy's admins. */
admin_set sim_quorum(const struct sim *sim);

/* Frees an entry of format 1, and gives it as the newest policy's quorum would sign it. */
struct entry *sim_sign(const struct sim *sim, struct entry *entry);
/* In format 2, with these admins' signatures. */
struct entry *sim_sign_as(const struct sim *sim, const struct entry *fields, admin_set signers);

/* One more request on the call's link. Takes no step. */
void sim_call_again(struct sim *sim, const struct sim_call *call, enum message_type type,
                    struct span body);
/* Steps until the reply with this number, from 1. False for a refusal or silence. */
bool sim_await_nth(struct sim *sim, struct sim_call *call, unsigned number, struct message *reply,
                   struct error *err);
/* A MESSAGE_QUORUM's body for that link. */
void sim_put_quorum(const struct sim *sim, struct buffer *body, link_id link,
                    const struct id *tester, admin_set signers);
/* Like sim_call and sim_await, with a quorum's rights. */
struct sim_call *sim_admin_call(struct sim *sim, unsigned node, enum message_type type,
                                struct span body);
bool sim_admin_await(struct sim *sim, struct sim_call *call, struct message *reply,
                     struct error *err);
