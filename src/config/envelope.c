#include "config/envelope.h"

#include "crypto/context.h"
#include "crypto/hash.h"

static const uint8_t magic[] = {'H', 'E', 'R', 'M', 'E', 'S'};
static const char domain[] = "hermes file checksum";

static const struct {
    const char *name;
    unsigned format;
} kinds[] = {
    [FILE_ROLE] = {"role file", 1},
    [FILE_KEY] = {"key file", 1},
    [FILE_STATE_OWNER] = {"state directory", 1},
    [FILE_STATE_ENTRY] = {"config file", 1},
    [FILE_STATE_SHARE] = {"share file", 1},
    [FILE_STATE_ADOPTED] = {"adoption file", 1},
};

void envelope_begin(struct buffer *out, enum file_kind kind)
{
    put_span(out, SPAN_OF(magic));
    put_u8(out, kind);
    put_u8(out, kinds[kind].format);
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
    if (format != kinds[kind].format)
        return FAIL(err, ERROR_VERSION,
                    "the %s has format %u, and this Hermes reads format %u; upgrade Hermes", name,
                    format, kinds[kind].format);
    return true;
}
