#include "protocol/deal_advice.h"

#include "config/key_source.h"

#include <stdio.h>

#define RESTORE "'hermes-dealer restore BACKUP %s' if you have a backup; otherwise make a new key"

const char *deal_command(const struct key_entry *key, bool names_key,
                         char text[static DEAL_COMMAND_SIZE])
{
    enum key_source source = key_source_of(key);
    int used = 0;
    if (source != KEY_GENERATED)
        used = names_key ? snprintf(text, DEAL_COMMAND_SIZE,
                                    "'hermes-dealer reshare %s --from-key FILE'", key->name)
                         : snprintf(text, DEAL_COMMAND_SIZE, "'hermes-dealer reshare --from-key'");
    if (source == KEY_GENERATED || source == KEY_UNMARKED)
        (void)snprintf(text + used, DEAL_COMMAND_SIZE - (size_t)used, "%s" RESTORE,
                       source == KEY_UNMARKED ? " if the key was split, or else " : "", key->name);
    return text;
}
