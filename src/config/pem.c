#include "config/pem.h"

#include "config/loose_pem.h"
#include "crypto/context.h"

#include <openssl/pem.h>
#include <string.h>

bool pem_write(struct buffer *out, const char *comment, const char *label, struct span contents,
               struct error *err)
{
    char *text = NULL;
    BIO *memory = BIO_new(BIO_s_secmem());
    bool ok =
        memory != NULL && PEM_write_bio(memory, label, "", contents.data, (long)contents.len) > 0;
    if (ok) {
        long len = BIO_get_mem_data(memory, &text);
        put_bytes(out, comment, strlen(comment));
        put_bytes(out, text, (size_t)len);
    }
    BIO_free(memory);
    return (ok && !out->failed) || FAIL_OPENSSL(err, "write PEM");
}

static enum pem_search take_block(enum pem_search so_far, struct span block,
                                  struct buffer *contents)
{
    if (block.len == 0)
        return so_far == PEM_ABSENT ? PEM_DAMAGED : so_far;
    if (so_far == PEM_FOUND)
        return span_equal_var(block, buffer_span(contents)) ? PEM_FOUND : PEM_AMBIGUOUS;
    put_span(contents, block);
    return PEM_FOUND;
}

enum pem_search pem_find(struct span text, const char *label, struct buffer *contents)
{
    struct loose_pem reader;
    enum pem_search found = PEM_ABSENT;
    (void)loose_pem_open(&reader, text);
    while (found != PEM_AMBIGUOUS && loose_pem_next(&reader)) {
        if (strcmp(reader.block.label, label) == 0)
            found = take_block(found, buffer_span(&reader.block.der), contents);
    }
    loose_pem_close(&reader);
    return found;
}

bool pem_read(struct span text, const char *label, struct buffer *contents)
{
    enum pem_search found = pem_find(text, label, contents);
    return (found == PEM_FOUND || found == PEM_AMBIGUOUS) && !contents->failed;
}

bool pem_has_label(struct span text, const char *label)
{
    struct buffer contents = {0};
    bool has_label = pem_find(text, label, &contents) != PEM_ABSENT;
    buffer_free(&contents);
    return has_label;
}
