#include "config/role_file.h"

#include "config/envelope.h"
#include "config/file.h"
#include "config/pem.h"

#include <stdio.h>
#include <stdlib.h>

const char *role_name(enum role role)
{
    static const char *const names[] = {"unknown peer", "admin", "cron", "node", "client"};
    return names[role < COUNT_OF(names) ? role : ROLE_UNKNOWN];
}

void put_credentials(struct buffer *out, const struct credentials *credentials)
{
    put_u8(out, credentials->role);
    put_span(out, SPAN_OF(credentials->identity.seed));
    put_id(out, &credentials->admin);
    put_blob(out, credentials->roster_entry->encoded);
}

bool get_credentials(struct reader *in, struct credentials *credentials, struct error *err)
{
    credentials->role = (enum role)get_u8(in);
    get_bytes(in, credentials->identity.seed, sizeof(credentials->identity.seed));
    credentials->admin = get_id(in);
    struct span roster = get_blob(in);
    if (in->failed || credentials->role < ROLE_ADMIN || credentials->role > ROLE_CLIENT ||
        !identity_derive_pin(&credentials->identity))
        return FAIL(err, ERROR_MALFORMED, "the identity is malformed");
    credentials->roster_entry = entry_verify(roster, &credentials->admin, err);
    return credentials->roster_entry != NULL &&
           roster_decode(&credentials->roster, credentials->roster_entry, err);
}

void credentials_free(struct credentials *credentials)
{
    free(credentials->roster_entry);
    wipe(credentials, sizeof(*credentials));
}

static void describe(const struct credentials *credentials, char *text, size_t size)
{
    const struct roster *roster = &credentials->roster;
    unsigned index = roster_find_pin(roster, &credentials->identity.pin);
    if (credentials->role == ROLE_ADMIN)
        (void)snprintf(text, size,
                       "Hermes admin identity. It is worth as much as every key in the cluster:\n"
                       "keep it offline.\n");
    else if (credentials->role == ROLE_CRON)
        (void)snprintf(text, size,
                       "Hermes cron identity. It can only reshare and read status. Keep it "
                       "secret.\n");
    else
        (void)snprintf(text, size, "Hermes identity of node %s at %s. Keep it secret.\n",
                       roster->node[index].name, roster->node[index].address);
}

bool role_file_encode(const struct credentials *credentials, struct buffer *pem, struct error *err)
{
    char comment[512];
    describe(credentials, comment, sizeof(comment));
    struct buffer file = {0};
    envelope_begin(&file, FILE_ROLE);
    put_credentials(&file, credentials);
    bool ok = envelope_end(&file, err) &&
              pem_write(pem, comment, ROLE_FILE_LABEL, buffer_span(&file), err);
    buffer_free(&file);
    return ok;
}

static bool explain_missing_block(struct span pem, struct error *err)
{
    if (pem_has_label(pem, ROLE_FILE_LABEL))
        return FAIL(err, ERROR_MALFORMED, "the role file is damaged or cut short");
    return FAIL(err, ERROR_ARGUMENT,
                "this is %s Hermes role file; use admin.pem, cron.pem or node-NAME.pem from "
                "'hermes-dealer init'",
                pem_has_label(pem, "PRIVATE KEY") ? "a key file, not a" : "not a");
}

bool role_file_decode(struct span pem, struct credentials *credentials, struct error *err)
{
    struct buffer file = {0};
    struct reader in;
    *credentials = (struct credentials){0};
    bool ok = (pem_read(pem, ROLE_FILE_LABEL, &file) || explain_missing_block(pem, err)) &&
              envelope_open(buffer_span(&file), FILE_ROLE, &in, err) &&
              get_credentials(&in, credentials, err) &&
              ((reader_done(&in) && credentials->role != ROLE_CLIENT) ||
               FAIL(err, ERROR_MALFORMED, "the role file is malformed"));
    buffer_free(&file);
    if (ok)
        return true;
    if (err->code == ERROR_MALFORMED)
        error_append(err, "; restore it from a good copy");
    credentials_free(credentials);
    return false;
}

bool role_file_load(const char *path, struct credentials *credentials, struct error *err)
{
    struct buffer pem = {0};
    bool ok = file_read(path, &pem, err) &&
              (role_file_decode(buffer_span(&pem), credentials, err) || FAIL_IN(err, "%s", path));
    buffer_free(&pem);
    return ok;
}
