/* Answers MESSAGE_USE. Any number of threads may call it, and it never waits for an epoch change.
 */
#ifndef HERMES_PROTOCOL_SERVICE_H
#define HERMES_PROTOCOL_SERVICE_H

#include "hermes/protocol/keyring.h"
#include "hermes/protocol/wire.h"

/* Writes the reply, or a refusal and returns false. */
MUST_USE bool service_answer(struct keyring *ring, const struct id *peer, struct message *request,
                             millis now, struct buffer *reply, struct error *err);

#endif
