/* The command that helps a key which only a new deal can help. Nodes and the dealer both name it.
 */
#pragma once

#include "config/key_entry.h"

#define DEAL_COMMAND_SIZE (NAME_SIZE + 128)

/* In quotes, for a sentence. A key that was generated has no original for --from-key. */
const char *deal_command(const struct key_entry *key, bool names_key,
                         char text[static DEAL_COMMAND_SIZE]);

/* These last until the end of the block. */
#define DEAL_COMMAND(key) deal_command(key, true, (char[DEAL_COMMAND_SIZE]){0})
#define SHORT_DEAL_COMMAND(key) deal_command(key, false, (char[DEAL_COMMAND_SIZE]){0})
