#include "dealer/policy/description.h"

#include "config/envelope.h"
#include "config/pem.h"
#include "dealer/cli/armour.h"

bool description_encode(const struct credentials *credentials, struct buffer *pem,
                        struct error *err)
{
    struct buffer contents = {0};
    envelope_begin(&contents, FILE_DESCRIPTION);
    put_id(&contents, &credentials->chain.cluster);
    put_blob(&contents, credentials->roster_entry->encoded);
    put_chain(&contents, &credentials->chain, false);
    bool ok = envelope_end(&contents, err) &&
              pem_write(pem, "Hermes cluster description, for 'admin new'. It holds no secret.\n",
                        DESCRIPTION_LABEL, buffer_span(&contents), err);
    buffer_free(&contents);
    return ok;
}

static bool unpack(struct span contents, struct credentials *credentials, struct error *err)
{
    struct reader in;
    if (!envelope_open(contents, FILE_DESCRIPTION, &in, err))
        return false;
    credentials->chain.cluster = get_id(&in);
    struct span roster = get_blob(&in);
    if (!get_chain(&in, &credentials->chain, false, err))
        return false;
    if (!reader_done(&in))
        return FAIL(err, ERROR_MALFORMED, "the cluster description is malformed");
    credentials->roster_entry = entry_verify(roster, &credentials->chain, err);
    return credentials->roster_entry != NULL &&
           roster_decode(&credentials->roster, credentials->roster_entry, err);
}

bool description_decode(struct span text, struct credentials *credentials, struct error *err)
{
    struct buffer contents = {0};
    *credentials = (struct credentials){0};
    bool is_found = armour_open(text, DESCRIPTION_LABEL, "cluster description",
                                "'hermes-dealer describe'", &contents, err);
    bool ok = is_found && unpack(buffer_span(&contents), credentials, err);
    if (is_found && !ok && err->code != ERROR_VERSION)
        error_append(err, "; get a good copy");
    buffer_free(&contents);
    return ok;
}
