/* 32-byte names: hashes, pinned public keys and random ids. */
#pragma once

#include "base/reader.h"

#define ID_LEN 32
#define ID_HEX_SIZE (2 * ID_LEN + 1)

struct id {
    uint8_t bytes[ID_LEN];
};

int id_compare_var(const struct id *a, const struct id *b);
/* Constant time, since cookies are ids too. */
bool id_equal(const struct id *a, const struct id *b);
bool id_is_zero(const struct id *id);
void id_to_hex(const struct id *id, char hex[static ID_HEX_SIZE]);

void put_id(struct buffer *out, const struct id *id);
struct id get_id(struct reader *in);
