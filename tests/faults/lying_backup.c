/* Wraps a node's answer to a backup. HERMES_FAULT_BACKUP, if it is set, chooses the lie. */
#include "protocol/backup_message.h"

#include <stdlib.h>
#include <string.h>

bool honest_seal(const struct policy *policy, unsigned node, struct span epoch_ids,
                 struct span shares, struct buffer *out) __asm__("__real_backup_answer_seal");
bool lying_seal(const struct policy *policy, unsigned node, struct span epoch_ids,
                struct span shares, struct buffer *out) __asm__("__wrap_backup_answer_seal");

static bool tells(const char *lie)
{
    const char *chosen = getenv("HERMES_FAULT_BACKUP");
    return chosen != NULL && strcmp(chosen, lie) == 0;
}

bool lying_seal(const struct policy *policy, unsigned node, struct span epoch_ids,
                struct span shares, struct buffer *out)
{
    struct buffer told = {0};
    for (struct reader in = reader_of(shares); reader_has_more(&in);) {
        put_blob(&told, get_blob(&in));
        if (tells("wrong") && !told.failed)
            told.data[told.len - 1] ^= 1;
    }
    bool ok = honest_seal(policy, node + tells("unreadable"), epoch_ids, buffer_span(&told), out);
    if (tells("malformed"))
        put_u8(out, 0);
    buffer_free(&told);
    return ok;
}
