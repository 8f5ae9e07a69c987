#include "protocol/deal_advice.h"

#include "config/key_source.h"

#include <stdio.h>

#define RESTORE "'hermes-dealer restore BACKUP'"

const char *deal_command(const struct key_entry *key, bool names_key,
                         char text[static DEAL_COMMAND_SIZE])
{
    enum key_source source = key_source_of(key);
    if (source == KEY_GENERATED)
        return RESTORE;
    const char *otherwise = source == KEY_UNMARKED ? " if the key was split, or else " RESTORE : "";
    if (names_key)
        (void)snprintf(text, DEAL_COMMAND_SIZE, "'hermes-dealer reshare %s --from-key FILE'%s",
                       key->name, otherwise);
    else
        (void)snprintf(text, DEAL_COMMAND_SIZE, "'hermes-dealer reshare --from-key'%s", otherwise);
    return text;
}
