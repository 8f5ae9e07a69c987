/* The command that helps a key which only a new deal can help. Nodes and the dealer both name it.
 */
#pragma once

#include "config/key_entry.h"

#define DEAL_COMMAND_SIZE (2 * NAME_SIZE + 160)

/*
 * In quotes, to end a sentence. A key that was generated has no original for --from-key. A restore
 * always names the key, since it would otherwise deal every key of the backup.
 */
const char *deal_command(const struct key_entry *key, bool names_key,
                         char text[static DEAL_COMMAND_SIZE]);

/* These last until the end of the block. */
#define DEAL_COMMAND(key) deal_command(key, true, (char[DEAL_COMMAND_SIZE]){0})
#define SHORT_DEAL_COMMAND(key) deal_command(key, false, (char[DEAL_COMMAND_SIZE]){0})
