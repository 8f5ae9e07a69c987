/* Who a pin is, and which keys it may use. These only read the keyring. */
#pragma once

#include "node/keyring.h"

#define PEER_NAME_SIZE (NAME_SIZE + 24)

/* What decides whether the pin may use the key: a client entry, a tombstone, or NULL. */
struct config_item *keyring_grant(const struct keyring *ring, const struct id *key_id,
                                  const struct id *pin);
/* A client entry of the pin that is not revoked and whose key exists, or NULL. */
struct config_item *keyring_client(const struct keyring *ring, const struct id *pin);
/* Whether an entry is about the pin, if only to revoke it. */
bool keyring_names_pin(const struct keyring *ring, const struct id *pin);
bool keyring_is_tester(const struct keyring *ring, const struct id *pin);
/* An admin of the proposed policy. */
bool keyring_is_incoming(const struct keyring *ring, const struct id *pin);
/* Whether the pin may use the key with no key file. */
bool keyring_needs_no_grant(const struct keyring *ring, const struct id *key_id,
                            const struct id *pin);

/* Testers and incoming admins count as admins, so this does not tell what a peer may do. */
enum role keyring_role(const struct keyring *ring, const struct id *pin);
/* For logs: "node a", "client www", "admin", "admin ana" or "unknown peer 1a2b3c4d". */
void keyring_describe(const struct keyring *ring, const struct id *pin,
                      char text[static PEER_NAME_SIZE]);
