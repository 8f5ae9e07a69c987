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

static bool hash_two(const char *purpose, struct span first, const struct id *second,
                     struct id *hash)
{
    struct buffer text = {0};
    put_blob(&text, first);
    put_id(&text, second);
    bool ok = !text.failed && hash_in_domain(purpose, buffer_span(&text), hash);
    buffer_free(&text);
    return ok;
}

bool client_subject(const struct id *key_id, const struct id *pin, struct id *subject)
{
    return hash_two("hermes client", SPAN_OF(key_id->bytes), pin, subject);
}

bool owned_key_id(const struct key_owner *owner, struct id *key_id)
{
    struct span name = {(const uint8_t *)owner->name, strlen(owner->name)};
    return hash_two("hermes owned key", name, &owner->nonce, key_id);
}

static bool hash_encoding(const struct entry *entry, struct id *hash)
{
    return hash_in_domain("hermes entry digest", entry->encoded, hash);
}

bool entry_digest(const struct entry *entry, struct id *digest)
{
    if (entry->kind == ENTRY_TOMBSTONE && entry->origin.signer != SIGNER_FIRST_ADMIN)
        return hash_two("hermes tombstone digest", SPAN_OF(entry->key_id.bytes), &entry->pin,
                        digest);
    return hash_encoding(entry, digest);
}

/* Frees the signatures. */
static struct entry *assemble(const struct entry *fields, struct buffer *signatures,
                              struct error *err)
{
    struct buffer out = {0};
    put_u8(&out, ENTRY_FORMAT_POLICY);
    put_u8(&out, fields->kind);
    put_id(&out, &fields->key_id);
    put_id(&out, &fields->pin);
    put_u64(&out, fields->generation);
    put_blob(&out, fields->body);
    put_u8(&out, fields->origin.signer);
    put_id(&out, &fields->origin.policy);
    put_text(&out, fields->origin.owner.name);
    put_id(&out, &fields->origin.owner.nonce);
    put_nested(&out, signatures);
    struct entry *entry =
        !out.failed || FAIL_MEMORY(err) ? entry_parse(buffer_span(&out), err) : NULL;
    buffer_free(&out);
    return entry;
}

struct entry *entry_draft(const struct entry *fields, struct error *err)
{
    return assemble(fields, &(struct buffer){0}, err);
}

struct entry *entry_add_signature(const struct entry *entry, const struct identity *signer,
                                  struct error *err)
{
    struct buffer signatures = {0};
    signatures.failed |=
        !signatures_add(entry->signatures, signer, &entry->content_hash, &signatures);
    return assemble(entry, &signatures, err);
}

static struct span read_so_far(const struct entry *entry, const struct reader *in)
{
    return (struct span){entry->encoded.data, entry->encoded.len - in->rest.len};
}

static bool get_format_1(struct reader *in, struct entry *entry)
{
    entry->subject = get_id(in);
    entry->generation = get_u64(in);
    entry->body = get_blob(in);
    bool ok = hash_in_domain(domain, read_so_far(entry, in), &entry->content_hash);
    entry->signatures = get_span(in, SIGNATURE_LEN);
    entry->hash = entry->content_hash;
    return ok;
}

static bool get_origin(struct reader *in, struct entry *entry)
{
    struct entry_origin *origin = &entry->origin;
    struct id owned = entry->key_id;
    origin->signer = (enum signer)get_u8(in);
    origin->policy = get_id(in);
    get_text(in, origin->owner.name, NAME_SIZE);
    origin->owner.nonce = get_id(in);
    bool is_owned = origin->owner.name[0] != '\0';
    bool ok = !is_owned || owned_key_id(&origin->owner, &owned);
    reader_require(in, origin->signer >= SIGNER_QUORUM && origin->signer <= SIGNER_ISSUER &&
                           (origin->signer == SIGNER_QUORUM) != id_is_zero(&origin->policy));
    reader_require(in, is_owned
                           ? id_equal(&owned, &entry->key_id)
                           : origin->signer != SIGNER_ISSUER && id_is_zero(&origin->owner.nonce));
    return ok;
}

/* Empty, or the dealer's mark of an unfinished removal. Nodes keep it for ever, so it is small. */
static bool is_tombstone_body(struct span body)
{
    struct reader in = reader_of(body);
    char name[NAME_SIZE];
    (void)get_id(&in);
    get_name(&in, name);
    (void)get_u8(&in);
    (void)get_u16(&in);
    return body.len == 0 || reader_done(&in);
}

static bool get_format_2(struct reader *in, struct entry *entry)
{
    entry->subject = entry->key_id = get_id(in);
    entry->pin = get_id(in);
    entry->generation = get_u64(in);
    entry->body = get_blob(in);
    bool is_of_client = !id_is_zero(&entry->pin);
    reader_require(in, entry->kind == ENTRY_TOMBSTONE
                           ? is_tombstone_body(entry->body)
                           : (entry->kind == ENTRY_CLIENT) == is_of_client);
    bool ok = get_origin(in, entry) &&
              hash_in_domain(domain, read_so_far(entry, in), &entry->content_hash);
    entry->signatures = get_signatures(in);
    return ok && hash_encoding(entry, &entry->hash) &&
           (!is_of_client || client_subject(&entry->key_id, &entry->pin, &entry->subject));
}

static bool parse_fields(struct entry *entry, struct error *err)
{
    struct reader in = reader_of(entry->encoded);
    unsigned format = get_u8(&in);
    if (format > ENTRY_FORMAT_POLICY)
        return FAIL(err, ERROR_VERSION, "config entry format %u needs a newer Hermes", format);
    entry->kind = (enum entry_kind)get_u8(&in);
    if (format >= ENTRY_FORMAT && entry->kind > ENTRY_TOMBSTONE)
        return FAIL(err, ERROR_VERSION, "config entry kind %u needs a newer Hermes",
                    (unsigned)entry->kind);
    if (!(format == ENTRY_FORMAT_POLICY ? get_format_2(&in, entry) : get_format_1(&in, entry)))
        return FAIL_OPENSSL(err, "hash");
    return (reader_done(&in) && format >= ENTRY_FORMAT && entry->kind >= ENTRY_ROSTER &&
            (entry->kind == ENTRY_ROSTER) == id_is_zero(&entry->subject)) ||
           FAIL(err, ERROR_MALFORMED, "a config entry is malformed");
}

struct entry *entry_parse(struct span encoded, struct error *err)
{
    if (encoded.len == 0 || encoded.len > ENTRY_MAX) {
        error_set(err, ERROR_MALFORMED, "a config entry is empty or too long");
        return NULL;
    }
    struct entry *entry = calloc(1, sizeof(*entry) + encoded.len);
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
