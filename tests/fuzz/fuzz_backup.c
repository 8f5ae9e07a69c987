/* The file that an operator gives to 'hermes-dealer restore', without its checksum. */
#include "fuzz.h"

#include "config/envelope.h"
#include "dealer/backup/recover.h"

#include <openssl/x509.h>
#include <stdlib.h>

static struct identity first_admin(void)
{
    static struct identity admin;
    if (id_is_zero(&admin.pin)) {
        struct sim *sim = fuzz_cluster(KEY_T_RSA);
        admin = sim->admin;
        fuzz_cluster_free(sim);
    }
    return admin;
}

/* Shares that fit their commitments must always make the key. */
static bool recover_all(const struct backup *backup, const struct identity *admin,
                        struct error *err)
{
    struct backup_openers openers = {0};
    bool ok = recover_add_opener(&openers, backup, admin, err) &&
              recover_check_quorum(&openers, backup, err);
    for (size_t i = 0; ok && i < backup->keys.count; i++) {
        node_set good = 0;
        ok = recover_check_shares(&openers, backup, backup->keys.rows[i], &good, err);
        EVP_PKEY *secret =
            ok ? recover_key(&openers, backup, backup->keys.rows[i], good, err) : NULL;
        sim_require(!ok || secret != NULL, err);
        EVP_PKEY_free(secret);
    }
    return ok;
}

bool fuzz_one(struct span input)
{
    const struct identity admin = first_admin();
    struct error err = {0};
    struct buffer file = {0};
    struct backup backup = {0};
    rng_seed(1);
    put_span(&file, input);
    sim_require(envelope_end(&file, &err), &err);
    bool ok = backup_parse(&backup, buffer_span(&file), &admin.pin, &err) &&
              recover_all(&backup, &admin, &err);
    if (!ok)
        fuzz_check_error(&err);
    backup_free(&backup);
    buffer_free(&file);
    return ok;
}

/* The simulator's key entries have no SubjectPublicKeyInfo, which a rebuilt key needs. */
static struct record *record_with_spki(const struct sim *sim)
{
    struct error err = {0};
    struct record_fields fields = sim->keys[0]->deal->fields;
    struct key_entry key = sim->keys[0]->deal->key;
    uint8_t *spki = NULL;
    int len = i2d_PUBKEY(sim->keys[0]->secret, &spki);
    sim_require(len > 0, &err);
    key.spki = (struct span){spki, (size_t)len};
    struct entry *entry = key_entry_sign(&key, &sim->admin, &err);
    fields.key_entry = entry;
    struct record *record = entry != NULL ? record_build(&fields, &err) : NULL;
    sim_require(record != NULL, &err);
    free(entry);
    OPENSSL_free(spki);
    return record;
}

/* The first policy, whose manifest lists the key and its client. */
static void make_chain(struct chain *chain, const struct sim *sim, const struct record *record,
                       struct survey *config)
{
    const struct entry *entries[] = {record->fields.key_entry, sim->keys[0]->client_entry};
    struct id digests[COUNT_OF(entries)];
    struct error err = {0};
    struct policy_terms terms;
    struct manifest manifest = {0};
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        struct survey_item *item =
            table_find_or_add(&config->items, &entries[i]->subject, sizeof(*item));
        sim_require(item != NULL && entry_digest(entries[i], &digests[i]), &err);
        item->entry = entry_parse(entries[i]->encoded, &err);
    }
    chain_terms(chain, &terms);
    terms.version = 1;
    terms.parent = chain->cluster;
    terms.backups = true;
    terms.roster = sim->roster_entry->encoded;
    sim_require(manifest_build(&manifest, digests, COUNT_OF(digests), &terms, &err), &err);
    struct policy *draft = policy_draft(&terms, &err);
    struct policy *policy = draft != NULL ? policy_add_signature(draft, &sim->admin, &err) : NULL;
    sim_require(policy != NULL, &err);
    free(draft);
    chain_append(chain, policy);
    chain->manifest = manifest;
}

static void put_answer(struct buffer *answers, const struct sim *sim, const struct policy *policy,
                       const struct record *record, unsigned node)
{
    const struct held_share *held = sim_node_key(sim, node, sim->keys[0])->held;
    struct buffer share = {0};
    struct buffer shares = {0};
    struct buffer answer = {0};
    put_idle_secret(&share, &held->share);
    put_nested(&shares, &share);
    if (!backup_answer_seal(policy, node, SPAN_OF(record->epoch.id.bytes), buffer_span(&shares),
                            &answer))
        abort();
    put_u8(answers, node);
    put_nested(answers, &answer);
    buffer_free(&shares);
}

static void seed_backup(enum fuzz_key kind)
{
    struct sim *sim = fuzz_cluster(kind);
    struct chain chain = {.cluster = sim->admin.pin};
    struct survey config = {0};
    struct buffer records = {0};
    struct buffer answers = {0};
    struct buffer file = {0};
    struct error err;
    struct record *record = record_with_spki(sim);
    make_chain(&chain, sim, record, &config);
    put_blob(&records, buffer_span(&record->encoded));
    FOR_EACH_NODE (i, sim->roster.nodes)
        put_answer(&answers, sim, chain.newest, record, i);
    const struct backup_contents contents = {
        1, &chain, sim->roster_entry, &config, buffer_span(&records), buffer_span(&answers)};
    sim_require(backup_encode(&contents, &file, &err), &err);
    buffer_truncate(&file, file.len - ID_LEN);
    fuzz_seed(&file);
    buffer_free(&records);
    buffer_free(&answers);
    survey_free(&config);
    chain_free(&chain);
    record_release(record);
    fuzz_cluster_free(sim);
}

void fuzz_make_seeds(void)
{
    for (enum fuzz_key kind = KEY_T_RSA; kind < KEY_KIND_COUNT; kind++)
        seed_backup(kind);
}
