/* What each peer may ask of a node under the newest policy. See docs/custody.md. */
#pragma once

#include "node/state.h"

/* All that a link's peer is. */
typedef unsigned standing;
enum {
    AS_ANYONE = 1 << 0,
    AS_CLIENT = 1 << 1,
    AS_NODE = 1 << 2,
    AS_CRON = 1 << 3,
    AS_ISSUER = 1 << 4,
    AS_TESTER = 1 << 5,
    AS_INCOMING_ADMIN = 1 << 6, /* of the proposed policy */
    AS_ADMIN = 1 << 7,
    AS_QUORUM = 1 << 8,
};

/* Fails unless the peer is one of `allowed`. The error says that it may not do `action`. */
MUST_USE bool rights_check(const struct node *node, const struct inbound_request *call,
                           standing allowed, const char *action, struct error *err);
/* For logs: the admins or the issuer behind the link. NULL without a policy. */
const char *rights_holders(const struct node *node, const struct inbound_request *call,
                           char text[static ADMIN_LIST_SIZE]);

MUST_USE bool rights_serve_quorum(struct node *node, struct inbound_request *call,
                                  struct error *err);
void rights_link_closed(struct node *node, link_id link);

/* Keeps the signer of a valid entry to its own keys and to the limits, whoever has brought it. */
MUST_USE bool rights_check_arrival(const struct node *node, const struct entry *entry,
                                   struct error *err);
/* Whether a single signer's new entries are refused for their number. */
bool rights_config_is_full(const struct node *node);
/* An issuer is told only of its own keys, and a node of no revoked grant. */
bool rights_may_see(const struct node *node, const struct inbound_request *call,
                    const struct config_item *item);

/* These keep an issuer's link to its own keys. */
MUST_USE bool rights_check_store(const struct node *node, const struct inbound_request *call,
                                 const struct entry *entry, struct error *err);
MUST_USE bool rights_check_deal(const struct node *node, const struct inbound_request *call,
                                const struct record *record, struct error *err);
MUST_USE bool rights_check_generation(const struct node *node, const struct inbound_request *call,
                                      const struct id *key_id, const struct id *nonce,
                                      struct error *err);
/* An issuer is told only those of its own keys. */
MUST_USE bool rights_visible_totals(const struct node *node, const struct inbound_request *call,
                                    struct config_totals *totals, struct error *err);
