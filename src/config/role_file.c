#include "config/role_file.h"

#include "config/envelope.h"
#include "config/file.h"
#include "config/pem.h"

#include <stdio.h>
#include <stdlib.h>

const char *role_name(enum role role)
{
    static const char *const names[] = {"unknown peer", "admin",  "cron",
                                        "node",         "client", "issuer"};
    return names[role < COUNT_OF(names) ? role : ROLE_UNKNOWN];
}

unsigned credentials_format(const struct credentials *credentials)
{
    return credentials->chain.newest != NULL || credentials->role == ROLE_ISSUER ? 2 : 1;
}

/* Only nodes and the dealer pass policies on, so a key file needs no more than the newest. */
void put_credentials(struct buffer *out, const struct credentials *credentials)
{
    put_u8(out, credentials->role);
    put_span(out, SPAN_OF(credentials->identity.seed));
    put_id(out, &credentials->chain.cluster);
    put_blob(out, credentials->roster_entry->encoded);
    if (credentials_format(credentials) == 2)
        put_chain(out, &credentials->chain, credentials->role == ROLE_CLIENT);
}

bool get_credentials(struct reader *in, unsigned format, struct credentials *credentials,
                     struct error *err)
{
    credentials->role = (enum role)get_u8(in);
    get_bytes(in, credentials->identity.seed, sizeof(credentials->identity.seed));
    credentials->chain.cluster = get_id(in);
    struct span roster = get_blob(in);
    if (in->failed || credentials->role < ROLE_ADMIN ||
        credentials->role > (format == 1 ? ROLE_CLIENT : ROLE_ISSUER) ||
        !identity_derive_pin(&credentials->identity))
        return FAIL(err, ERROR_MALFORMED, "the identity is malformed");
    if (format > 1 && !get_chain(in, &credentials->chain, credentials->role == ROLE_CLIENT, err))
        return false;
    credentials->roster_entry = entry_verify(roster, &credentials->chain, err);
    return credentials->roster_entry != NULL &&
           roster_decode(&credentials->roster, credentials->roster_entry, err);
}

bool credentials_take_policy(struct credentials *credentials, struct span policy, struct error *err)
{
    return chain_extend(&credentials->chain, policy, err) &&
           roster_of_policy(&credentials->roster, &credentials->roster_entry,
                            credentials->chain.newest, err);
}

bool credentials_copy(struct credentials *to, const struct credentials *from, struct error *err)
{
    *to = (struct credentials){
        .role = from->role, .identity = from->identity, .roster = from->roster};
    to->roster_entry = entry_parse(from->roster_entry->encoded, err);
    return to->roster_entry != NULL && chain_copy(&to->chain, &from->chain, err);
}

void credentials_free(struct credentials *credentials)
{
    free(credentials->roster_entry);
    chain_free(&credentials->chain);
    wipe(credentials, sizeof(*credentials));
}

/* The file may lie unchanged while policies come and go, so this holds under any of them. */
static const char *admin_comment(const struct credentials *own)
{
    if (own->chain.newest == NULL && id_equal(&own->identity.pin, &own->chain.cluster))
        return "Hermes admin identity. It is worth as much as every key in the cluster:\n"
               "keep it offline.\n";
    return "Hermes admin identity. A quorum of these is worth every key in the cluster:\n"
           "keep it offline.\n";
}

static const char *comment_of(const struct credentials *own)
{
    switch (own->role) {
    case ROLE_ADMIN:
        return admin_comment(own);
    case ROLE_CRON:
        return "Hermes cron identity. It can only reshare, read status and fetch backups:\n"
               "keep it secret.\n";
    case ROLE_ISSUER:
        return "Hermes issuer identity. It can make, use and destroy keys of its own:\n"
               "keep it secret.\n";
    default:
        return "Hermes identity of a proposed node. Update it once that is approved, and\n"
               "keep it secret.\n";
    }
}

void role_file_comment(const struct credentials *credentials, char text[static ROLE_COMMENT_SIZE])
{
    const struct roster *roster = &credentials->roster;
    unsigned index = roster_find_pin(roster, &credentials->identity.pin);
    if (credentials->role == ROLE_NODE && index != 0)
        (void)snprintf(text, ROLE_COMMENT_SIZE,
                       "Hermes identity of node %s at %s. Keep it secret.\n",
                       roster->node[index].name, roster->node[index].address);
    else
        (void)snprintf(text, ROLE_COMMENT_SIZE, "%s", comment_of(credentials));
}

bool role_file_pack(const struct credentials *credentials, struct buffer *contents,
                    struct error *err)
{
    envelope_begin_as(contents, FILE_ROLE, credentials_format(credentials));
    put_credentials(contents, credentials);
    return envelope_end(contents, err);
}

bool role_file_encode(const struct credentials *credentials, struct buffer *pem, struct error *err)
{
    char comment[ROLE_COMMENT_SIZE];
    role_file_comment(credentials, comment);
    struct buffer file = {0};
    bool ok = role_file_pack(credentials, &file, err) &&
              pem_write(pem, comment, ROLE_FILE_LABEL, buffer_span(&file), err);
    buffer_free(&file);
    return ok;
}

static bool explain_missing_block(struct span pem, struct error *err)
{
    if (pem_has_label(pem, ROLE_FILE_LABEL))
        return FAIL(err, ERROR_MALFORMED,
                    "the role file is damaged or cut short; restore it from a good copy");
    if (pem_has_label(pem, ENCRYPTED_ROLE_LABEL))
        return FAIL(err, ERROR_ARGUMENT,
                    "this is an encrypted role file, and so no node's; use node-NAME.pem");
    return FAIL(err, ERROR_ARGUMENT,
                "this is %s Hermes role file; use admin.pem, cron.pem or node-NAME.pem from "
                "'hermes-dealer init'",
                pem_has_label(pem, "PRIVATE KEY") ? "a key file, not a" : "not a");
}

bool role_file_unpack(struct span contents, struct credentials *credentials, struct error *err)
{
    struct reader in;
    *credentials = (struct credentials){0};
    if (envelope_open(contents, FILE_ROLE, &in, err) &&
        get_credentials(&in, envelope_format(contents), credentials, err) &&
        ((reader_done(&in) && credentials->role != ROLE_CLIENT) ||
         FAIL(err, ERROR_MALFORMED, "the role file is malformed")))
        return true;
    if (err->code == ERROR_MALFORMED)
        error_append(err, "; restore it from a good copy");
    credentials_free(credentials);
    return false;
}

bool role_file_decode(struct span pem, struct credentials *credentials, struct error *err)
{
    struct buffer file = {0};
    *credentials = (struct credentials){0};
    bool ok = (pem_read(pem, ROLE_FILE_LABEL, &file) || explain_missing_block(pem, err)) &&
              role_file_unpack(buffer_span(&file), credentials, err);
    buffer_free(&file);
    return ok;
}

bool role_file_load(const char *path, struct credentials *credentials, struct error *err)
{
    struct buffer pem = {0};
    bool ok = file_read(path, &pem, err) &&
              (role_file_decode(buffer_span(&pem), credentials, err) || FAIL_IN(err, "%s", path));
    buffer_free(&pem);
    return ok;
}
