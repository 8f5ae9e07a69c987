/* What a proposal changes, in words. Each is derived from the bytes that the admins sign. */
#pragma once

#include "config/key_entry.h"
#include "config/roster.h"
#include "dealer/policy/proposal.h"

/* The text lasts until the end of the enclosing block. */
#define HEX(id) hex_of(id, (char[ID_HEX_SIZE]){0})
const char *hex_of(const struct id *id, char hex[static ID_HEX_SIZE]);

void words_for_policy(const struct proposal *proposal);
void words_for_roster(const struct roster *before, const struct roster *after);
void words_for_grant(const struct client_entry *client, const struct key_entry *key);
