#include "config/key_source.h"

#include <string.h>

/* This leaves 192 random bits. An unmarked id has a mark by chance once in 2^63. */
#define MARK_LEN 8
#define MARK_AT (ID_LEN - MARK_LEN)

/* These are stored. */
static const char marks[][MARK_LEN + 1] = {[KEY_SPLIT] = "imported", [KEY_GENERATED] = "generate"};

void key_source_mark(struct id *random, enum key_source source)
{
    if (source != KEY_UNMARKED)
        memcpy(random->bytes + MARK_AT, marks[source], MARK_LEN);
}

enum key_source key_source_of(const struct key_entry *key)
{
    const struct id *random = key->owner.name[0] != '\0' ? &key->owner.nonce : &key->id;
    for (size_t source = 0; source < COUNT_OF(marks); source++) {
        if (memcmp(random->bytes + MARK_AT, marks[source], MARK_LEN) == 0)
            return (enum key_source)source;
    }
    /* Version 0.1.0 generated only EC keys. */
    return key->scheme->family == FAMILY_RSA ? KEY_SPLIT : KEY_UNMARKED;
}
