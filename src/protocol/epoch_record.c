#include "protocol/epoch_record.h"

#include "base/secret/heap.h"
#include "crypto/context.h"
#include "crypto/hash.h"
#include "crypto/share_ops.h"

#include <stdlib.h>

static bool read_fields(struct record *record, struct error *err)
{
    struct record_fields *fields = &record->fields;
    struct reader in = reader_of(buffer_span(&record->encoded));
    unsigned format = get_u8(&in);
    if (format > RECORD_FORMAT)
        return FAIL(err, ERROR_VERSION, "record format %u needs a newer Hermes", format);
    struct span key_entry = get_blob(&in);
    struct span roster_entry = get_blob(&in);
    fields->parent = get_id(&in);
    fields->number = get_u64(&in);
    fields->reshares = get_u64(&in);
    fields->eligible = get_u16(&in);
    fields->members = get_u16(&in);
    fields->commitments = get_blob(&in);
    if (!reader_done(&in) || format != RECORD_FORMAT)
        return FAIL(err, ERROR_MALFORMED, "a record is malformed");
    fields->key_entry = entry_parse(key_entry, err);
    fields->roster_entry = fields->key_entry != NULL ? entry_parse(roster_entry, err) : NULL;
    return fields->roster_entry != NULL;
}

static bool is_consistent(const struct record *record)
{
    const struct record_fields *fields = &record->fields;
    const struct epoch *epoch = &record->epoch;
    return set_within(fields->members, epoch->nodes) &&
           set_size(fields->members) >= epoch->threshold &&
           (!epoch->scheme->is_additive || set_size(fields->eligible) == epoch->threshold) &&
           id_is_zero(&fields->parent) == (fields->reshares == 0) &&
           fields->reshares <= RESHARES_MAX && fields->number > fields->reshares &&
           fields->number - fields->reshares <= DEAL_NUMBER_MAX;
}

static bool interpret(struct record *record, struct error *err)
{
    const struct record_fields *fields = &record->fields;
    struct roster roster;
    if (!key_entry_decode(&record->key, fields->key_entry, err) ||
        !roster_decode(&roster, fields->roster_entry, err) ||
        !public_key_decode(&record->public_key, record->key.public_key, err))
        return false;
    record->epoch = (struct epoch){
        .key_generation = record->key.generation,
        .roster_generation = roster.generation,
        .number = fields->number,
        .scheme = record->key.scheme,
        .threshold = record->key.threshold,
        .eligible = fields->eligible,
        .nodes = roster.nodes & fields->eligible,
    };
    if (!is_consistent(record))
        return FAIL(err, ERROR_MALFORMED, "a record of key %s is inconsistent", record->key.name);
    return hash_in_domain("hermes epoch record", buffer_span(&record->encoded),
                          &record->epoch.id) ||
           FAIL_OPENSSL(err, "hash");
}

/* Takes over `encoded`. Without a chain, signatures are not checked. */
static struct record *record_new(struct buffer *encoded, const struct chain *chain,
                                 struct error *err)
{
    buffer_move_to(ORDINARY_HEAP, encoded);
    struct record *record = encoded->failed ? NULL : calloc(1, sizeof(*record));
    if (record == NULL) {
        buffer_free(encoded);
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    atomic_init(&record->references, 1);
    record->encoded = *encoded;
    if (read_fields(record, err) &&
        (chain == NULL || (entry_is_valid(record->fields.key_entry, chain, err) &&
                           entry_is_valid(record->fields.roster_entry, chain, err))) &&
        interpret(record, err))
        return record;
    record_release(record);
    return NULL;
}

struct record *record_build(const struct record_fields *fields, struct error *err)
{
    struct buffer out = {0};
    put_u8(&out, RECORD_FORMAT);
    put_blob(&out, fields->key_entry->encoded);
    put_blob(&out, fields->roster_entry->encoded);
    put_id(&out, &fields->parent);
    put_u64(&out, fields->number);
    put_u64(&out, fields->reshares);
    put_u16(&out, fields->eligible);
    put_u16(&out, fields->members);
    put_blob(&out, fields->commitments);
    return record_new(&out, NULL, err);
}

struct record *record_verify(struct span encoded, const struct chain *chain, struct error *err)
{
    struct buffer copy = {0};
    put_span(&copy, encoded);
    return record_new(&copy, chain, err);
}

struct record *record_retain(struct record *record)
{
    atomic_fetch_add(&record->references, 1);
    return record;
}

void record_release(struct record *record)
{
    if (record == NULL || atomic_fetch_sub(&record->references, 1) != 1)
        return;
    free((void *)record->fields.key_entry);
    free((void *)record->fields.roster_entry);
    public_key_free(&record->public_key);
    buffer_free(&record->encoded);
    free(record);
}

struct sharing record_sharing(const struct record *record)
{
    return (struct sharing){
        .key = &record->public_key,
        .threshold = record->epoch.threshold,
        .members = record->fields.members,
        .commitments = record->fields.commitments,
    };
}

bool record_accepts_share(const struct record *record, unsigned index, struct span share)
{
    struct sharing sharing = record_sharing(record);
    return set_has(record->fields.eligible, index) &&
           share_ops_of(record->epoch.scheme)->share_is_valid(&sharing, index, share);
}
