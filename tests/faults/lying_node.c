/*
 * Wraps a node's RSA answer. HERMES_FAULT_LIE chooses what becomes of it. Every answer is also
 * tallied on standard error, so that a test can tell which nodes were asked.
 */
#include "hermes/crypto/rsa_secret.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The linker's --wrap dictates the symbols. */
bool honest_partial(const struct rsa_key *key, struct span share, struct span x,
                    struct buffer *answer, struct error *err) __asm__("__real_rsa_partial");
bool lying_partial(const struct rsa_key *key, struct span share, struct span x,
                   struct buffer *answer, struct error *err) __asm__("__wrap_rsa_partial");

/* The true answer is the last `len` bytes of the buffer. */
static bool tell(const char *lie, struct buffer *answer, size_t len, struct error *err)
{
    uint8_t *value = answer->data + answer->len - len;
    if (strcmp(lie, "wrong") == 0)
        value[len - 1] ^= 1;
    else if (strcmp(lie, "zero") == 0)
        memset(value, 0, len);
    else if (strcmp(lie, "huge") == 0)
        memset(value, 0xff, len);
    else if (strcmp(lie, "short") == 0)
        buffer_truncate(answer, answer->len - 1);
    else if (strcmp(lie, "empty") == 0)
        buffer_truncate(answer, answer->len - len);
    else if (strcmp(lie, "long") == 0)
        put_u8(answer, 1);
    else if (strcmp(lie, "refuse") == 0)
        return FAIL(err, ERROR_INTERNAL, "this node refuses to answer");
    else if (strcmp(lie, "none") != 0)
        abort();
    return true;
}

bool lying_partial(const struct rsa_key *key, struct span share, struct span x,
                   struct buffer *answer, struct error *err)
{
    const char *lie = getenv("HERMES_FAULT_LIE");
    size_t start = answer->len;
    if (lie == NULL)
        abort();
    (void)fputs("tally: answer\n", stderr);
    return honest_partial(key, share, x, answer, err) &&
           tell(lie, answer, answer->len - start, err);
}
