/*
 * Wraps a node's RSA answer. HERMES_FAULT_LIE chooses what becomes of it. Every answer is also
 * tallied on standard error, so that a test can tell which nodes were asked.
 */
#include "crypto/rsa/partial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The linker's --wrap dictates the symbols. */
void honest_raise(struct partial *partials, size_t count) __asm__("__real_rsa_raise_all");
void lying_raise(struct partial *partials, size_t count) __asm__("__wrap_rsa_raise_all");

/* The true answer is the last `len` bytes of the buffer. */
static void tell(const char *lie, struct buffer *answer, size_t len)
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
        answer->failed = true;
    else if (strcmp(lie, "none") != 0)
        abort();
}

static bool checks_own_share(const struct partial *partial)
{
    struct buffer g = {0};
    bool is_g = put_residue(&g, partial->key, partial->key->g) &&
                span_equal_var(buffer_span(&g), partial->x);
    buffer_free(&g);
    return is_g;
}

void lying_raise(struct partial *partials, size_t count)
{
    const char *lie = getenv("HERMES_FAULT_LIE");
    if (lie == NULL)
        abort();
    honest_raise(partials, count);
    for (size_t i = 0; i < count; i++) {
        if (checks_own_share(&partials[i]))
            continue;
        (void)fputs("tally: answer\n", stderr);
        tell(lie, partials[i].answer, partials[i].key->len);
    }
}
