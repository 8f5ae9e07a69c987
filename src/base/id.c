#include "base/id.h"

#include <openssl/crypto.h>
#include <string.h>

int id_compare_var(const struct id *a, const struct id *b)
{
    return memcmp(a->bytes, b->bytes, ID_LEN);
}

bool id_equal(const struct id *a, const struct id *b)
{
    return CRYPTO_memcmp(a->bytes, b->bytes, ID_LEN) == 0;
}

bool id_is_zero(const struct id *id)
{
    static const struct id zero;
    return id_equal(id, &zero);
}

void id_to_hex(const struct id *id, char hex[static ID_HEX_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < ID_LEN; i++) {
        hex[2 * i] = digits[id->bytes[i] >> 4];
        hex[2 * i + 1] = digits[id->bytes[i] & 15];
    }
    hex[ID_HEX_SIZE - 1] = '\0';
}

void put_id(struct buffer *out, const struct id *id)
{
    put_bytes(out, id->bytes, ID_LEN);
}

struct id get_id(struct reader *in)
{
    struct id id;
    get_bytes(in, id.bytes, ID_LEN);
    return id;
}
