/* Answers MESSAGE_USE. Any number of threads may call it, and it never waits for an epoch change.
 */
#ifndef HERMES_PROTOCOL_SERVICE_H
#define HERMES_PROTOCOL_SERVICE_H

#include "hermes/protocol/keyring.h"
#include "hermes/protocol/wire.h"

/*
 * Writes the reply, or a refusal and returns false. It leaves the reply empty if the request has
 * to wait for presignatures: give that one to node_receive.
 */
MUST_USE bool service_answer(struct keyring *ring, const struct id *peer, struct message *request,
                             millis now, struct buffer *reply, struct error *err);
/* The same, for a request that has been parsed. */
MUST_USE bool service_perform(struct keyring *ring, const struct id *peer,
                              const struct message *request, const struct use_request *use,
                              millis now, struct buffer *reply, struct error *err);

#endif
