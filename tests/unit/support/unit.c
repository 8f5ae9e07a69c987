#include "support/unit.h"

#include "crypto/context.h"

void check_ok(bool ok, const struct error *err, const char *file, int line)
{
    if (!ok)
        fail_msg("%s:%d: failed: %s", file, line, err->text);
}

void check_refused(bool ok, const struct error *err, enum error_code code, const char *words,
                   const char *file, int line)
{
    if (ok)
        fail_msg("%s:%d: succeeded", file, line);
    if (err->code != code || strstr(err->text, words) == NULL)
        fail_msg("%s:%d: expected error %d with '%s', got %d: %s", file, line, code, words,
                 err->code, err->text);
}

int start_crypto(void **state)
{
    (void)state;
    struct error err;
    return crypto_init(&err) ? 0 : -1;
}

struct id id_of(uint8_t value)
{
    struct id id;
    memset(id.bytes, value, ID_LEN);
    return id;
}

void flip_bit(struct buffer *bytes, size_t bit)
{
    bytes->data[bit / 8] ^= (uint8_t)(1U << (bit % 8));
}
