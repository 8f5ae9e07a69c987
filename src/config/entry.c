#include "config/entry.h"

#include "crypto/context.h"
#include "crypto/hash.h"

#include <stdlib.h>
#include <string.h>

static const char domain[] = "hermes config entry";

struct entry *entry_sign(const struct identity *admin, enum entry_kind kind,
                         const struct id *subject, uint64_t generation, struct buffer *body,
                         struct error *err)
{
    struct buffer out = {0};
    put_u8(&out, ENTRY_FORMAT);
    put_u8(&out, kind);
    put_id(&out, subject);
    put_u64(&out, generation);
    put_nested(&out, body);

    struct id hash;
    struct entry *entry = NULL;
    uint8_t *signature = hash_in_domain(domain, buffer_span(&out), &hash)
                             ? buffer_extend(&out, SIGNATURE_LEN)
                             : NULL;
    if (signature != NULL && identity_sign(admin, &hash, signature))
        entry = entry_parse(buffer_span(&out), err);
    else
        error_set(err, ERROR_INTERNAL, "cannot sign a config entry");
    buffer_free(&out);
    return entry;
}

static bool parse_fields(struct entry *entry, struct error *err)
{
    struct reader in = reader_of(entry->encoded);
    unsigned format = get_u8(&in);
    if (format > ENTRY_FORMAT)
        return FAIL(err, ERROR_VERSION, "config entry format %u needs a newer Hermes", format);
    entry->kind = (enum entry_kind)get_u8(&in);
    if (format == ENTRY_FORMAT && entry->kind > ENTRY_TOMBSTONE)
        return FAIL(err, ERROR_VERSION, "config entry kind %u needs a newer Hermes",
                    (unsigned)entry->kind);
    entry->subject = get_id(&in);
    entry->generation = get_u64(&in);
    entry->body = get_blob(&in);
    (void)get_span(&in, SIGNATURE_LEN);
    if (!reader_done(&in) || format != ENTRY_FORMAT || entry->kind < ENTRY_ROSTER ||
        (entry->kind == ENTRY_ROSTER) != id_is_zero(&entry->subject))
        return FAIL(err, ERROR_MALFORMED, "a config entry is malformed");

    struct span signed_part = {entry->encoded.data, entry->encoded.len - SIGNATURE_LEN};
    return hash_in_domain(domain, signed_part, &entry->hash) || FAIL_OPENSSL(err, "hash");
}

struct entry *entry_parse(struct span encoded, struct error *err)
{
    if (encoded.len == 0 || encoded.len > ENTRY_MAX) {
        error_set(err, ERROR_MALFORMED, "a config entry is empty or too long");
        return NULL;
    }
    struct entry *entry = malloc(sizeof(*entry) + encoded.len);
    if (entry == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    memcpy(entry->storage, encoded.data, encoded.len);
    entry->encoded = (struct span){entry->storage, encoded.len};
    if (parse_fields(entry, err))
        return entry;
    free(entry);
    return NULL;
}

bool entry_is_signed_by(const struct entry *entry, const struct id *admin, struct error *err)
{
    const uint8_t *signature = entry->encoded.data + entry->encoded.len - SIGNATURE_LEN;
    return identity_verify(admin, &entry->hash, signature) ||
           FAIL(err, ERROR_DENIED, "a config entry is not signed by this cluster's admin");
}

struct entry *entry_verify(struct span encoded, const struct id *admin, struct error *err)
{
    struct entry *entry = entry_parse(encoded, err);
    if (entry == NULL || entry_is_signed_by(entry, admin, err))
        return entry;
    free(entry);
    return NULL;
}

bool entry_beats(const struct entry *challenger, const struct entry *holder)
{
    if (holder == NULL)
        return true;
    if ((challenger->kind == ENTRY_TOMBSTONE) != (holder->kind == ENTRY_TOMBSTONE))
        return challenger->kind == ENTRY_TOMBSTONE;
    if (challenger->generation != holder->generation)
        return challenger->generation > holder->generation;
    return id_compare_var(&challenger->hash, &holder->hash) > 0;
}
