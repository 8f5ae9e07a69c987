#include "dealer/backup/recover.h"

#include "crypto/sealed_box.h"
#include "crypto/share_ops.h"

#include <inttypes.h>

bool recover_add_opener(struct backup_openers *openers, const struct backup *backup,
                        const struct identity *identity, struct error *err)
{
    const struct policy_terms *terms = &backup->chain.newest->terms;
    const struct policy_admin *admin = policy_find_admin(terms, &identity->pin);
    if (admin == NULL)
        return true;
    openers->admins |= 1U << (admin - terms->admins);
    return box_secret_of_identity(identity, &openers->secrets[admin - terms->admins]) ||
           FAIL(err, ERROR_INTERNAL, "libsodium cannot convert the key of admin %s", admin->name);
}

bool recover_check_quorum(const struct backup_openers *openers, const struct backup *backup,
                          struct error *err)
{
    const struct policy_terms *terms = &backup->chain.newest->terms;
    char all[ADMIN_LIST_SIZE];
    char given[ADMIN_LIST_SIZE];
    return policy_is_quorum(terms, openers->admins) ||
           FAIL(err, ERROR_DENIED,
                "the backup opens with %u of the admins of policy %" PRIu64
                " (%s), and has %s; give each one's file with --identity",
                terms->quorum, terms->version,
                policy_admin_names(terms, (1U << terms->admin_count) - 1, all),
                policy_admin_names(terms, openers->admins, given));
}

/* The answer is opened anew for each key, so that secret memory never holds more than one. */
static bool open_share(const struct backup_openers *openers, const struct backup *backup,
                       const struct backup_key *key, unsigned node, struct buffer *share)
{
    struct buffer shares = {0};
    bool ok = backup_answer_open(&key->answer[node], backup->chain.newest, node, openers, &shares);
    struct reader in = reader_of(buffer_span(&shares));
    for (size_t skipped = 0; skipped < key->place[node]; skipped++)
        (void)get_blob(&in);
    put_span(share, get_blob(&in));
    buffer_free(&shares);
    return ok && !in.failed && !share->failed;
}

bool recover_check_shares(const struct backup_openers *openers, const struct backup *backup,
                          const struct backup_key *key, node_set *good, struct error *err)
{
    const struct record *record = key->record;
    char names[NAME_LIST_SIZE];
    *good = 0;
    FOR_EACH_NODE (i, key->holders) {
        struct buffer share = {0};
        if (open_share(openers, backup, key, i, &share) &&
            record_accepts_share(record, i, buffer_span(&share)))
            *good |= node_bit(i);
        buffer_free(&share);
    }
    return set_size(*good) >= record->epoch.threshold ||
           FAIL(err, ERROR_WRONG_ANSWER,
                "key %s needs %u good shares and the backup has %u, since those of nodes %s are "
                "wrong; use another backup for this key, and name the other keys to restore them",
                record->key.name, record->epoch.threshold, set_size(*good),
                roster_names(&backup->roster, key->holders & ~*good, names));
}

EVP_PKEY *recover_key(const struct backup_openers *openers, const struct backup *backup,
                      const struct backup_key *key, node_set good, struct error *err)
{
    const struct record *record = key->record;
    const struct sharing sharing = record_sharing(record);
    node_set set = set_lowest(good, sharing.threshold);
    struct buffer shares[NODE_SLOTS] = {0};
    struct span spans[NODE_SLOTS] = {0};
    bool ok = true;
    FOR_EACH_NODE (i, set) {
        ok = ok && open_share(openers, backup, key, i, &shares[i]);
        spans[i] = buffer_span(&shares[i]);
    }
    EVP_PKEY *secret =
        ok ? share_ops_of(record->epoch.scheme)->rebuild(&sharing, set, spans, record->key.spki)
           : NULL;
    FOR_EACH_NODE (i, set)
        buffer_free(&shares[i]);
    if (secret == NULL)
        error_set(err, ERROR_WRONG_ANSWER,
                  "the shares of key %s do not make its private key; use another backup",
                  record->key.name);
    return secret;
}

bool recover_is_whole(const struct backup_key *key)
{
    return !share_ops_of(key->record->epoch.scheme)->rebuilds_in_part;
}
