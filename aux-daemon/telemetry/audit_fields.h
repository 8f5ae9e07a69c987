/* The fields of an audit line that are worked out from its event, and only if there is a log. */
#pragma once

#include "config/roster.h"
#include "protocol/use_message.h"

#include <jansson.h>

/* Adds `request_id` and, for a signature, `digest`. */
void audit_add_use(json_t *line, const struct id *client, const struct use_request *use);
/* Adds `changes`. */
void audit_add_roster_changes(json_t *line, const struct roster *before,
                              const struct roster *after);
