#include "config/envelope.h"

#include "crypto/context.h"
#include "crypto/hash.h"

static const uint8_t magic[] = {'H', 'E', 'R', 'M', 'E', 'S'};
static const char domain[] = "hermes file checksum";

static const struct {
    const char *name;
    unsigned format; /* the highest */
} kinds[] = {
    [FILE_ROLE] = {"role file", 2},
    [FILE_KEY] = {"key file", 2},
    [FILE_STATE_OWNER] = {"state directory", 2},
    [FILE_STATE_ENTRY] = {"config file", 1},
    [FILE_STATE_SHARE] = {"share file", 1},
    [FILE_STATE_ADOPTED] = {"adoption file", 1},
    [FILE_STATE_POLICIES] = {"file of policies", 1},
    [FILE_STATE_MANIFEST] = {"manifest file", 1},
    [FILE_STATE_LINK_KEYS] = {"file of link keys", 1},
    [FILE_STATE_SEALED] = {"sealed file", 1},
    [FILE_DESCRIPTION] = {"cluster description", 1},
    [FILE_PROPOSAL] = {"proposal", 1},
    [FILE_BACKUP] = {"backup", 1},
    [FILE_ENCRYPTED_ROLE] = {"encrypted role file", 1},
    [FILE_STATE_ROSTER_NOTES] = {"file of notes on rosters", 1},
};

void envelope_begin_as(struct buffer *out, enum file_kind kind, unsigned format)
{
    put_span(out, SPAN_OF(magic));
    put_u8(out, kind);
    put_u8(out, format);
}

void envelope_begin(struct buffer *out, enum file_kind kind)
{
    envelope_begin_as(out, kind, 1);
}

unsigned envelope_format(struct span file)
{
    return file.data[sizeof(magic) + 1];
}

bool envelope_end(struct buffer *out, struct error *err)
{
    struct id checksum;
    if (!hash_in_domain(domain, buffer_span(out), &checksum))
        return FAIL_OPENSSL(err, "hash");
    put_id(out, &checksum);
    return !out->failed || FAIL_MEMORY(err);
}

bool envelope_open(struct span file, enum file_kind kind, struct reader *contents,
                   struct error *err)
{
    const char *name = kinds[kind].name;
    struct reader whole = reader_of(file);
    struct span covered = get_span(&whole, file.len > ID_LEN ? file.len - ID_LEN : 0);
    struct id stated = get_id(&whole);
    struct id actual;
    if (!hash_in_domain(domain, covered, &actual))
        return FAIL_OPENSSL(err, "hash");
    if (!reader_done(&whole) || !id_equal(&stated, &actual))
        return FAIL(err, ERROR_MALFORMED, "the %s is damaged: its checksum is wrong", name);

    *contents = reader_of(covered);
    if (!span_equal_var(get_span(contents, sizeof(magic)), SPAN_OF(magic)) ||
        get_u8(contents) != kind)
        return FAIL(err, ERROR_MALFORMED, "this is not a Hermes %s", name);
    unsigned format = get_u8(contents);
    if (format == 0 || format > kinds[kind].format)
        return FAIL(err, ERROR_VERSION,
                    "the %s has format %u, and this Hermes reads format %u; upgrade Hermes", name,
                    format, kinds[kind].format);
    return true;
}
