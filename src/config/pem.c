#include "config/pem.h"

#include "crypto/context.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdio.h>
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

bool pem_read(struct span text, const char *label, struct buffer *contents)
{
    BIO *memory = text.len > 0 ? BIO_new_mem_buf(text.data, (int)text.len) : NULL;
    bool found = false;
    (void)ERR_set_mark();
    while (memory != NULL && !found) {
        char *name = NULL;
        char *header = NULL;
        uint8_t *data = NULL;
        long len = 0;
        if (!PEM_read_bio_ex(memory, &name, &header, &data, &len,
                             PEM_FLAG_SECURE | PEM_FLAG_EAY_COMPATIBLE))
            break;
        found = strcmp(name, label) == 0;
        if (found)
            put_bytes(contents, data, (size_t)len);
        OPENSSL_secure_free(name);
        OPENSSL_secure_free(header);
        OPENSSL_secure_clear_free(data, (size_t)len);
    }
    (void)ERR_pop_to_mark();
    BIO_free(memory);
    return found && !contents->failed;
}

bool pem_has_label(struct span text, const char *label)
{
    char line[96];
    int len = snprintf(line, sizeof(line), "-----BEGIN %s-----", label);
    return text.len > 0 && memmem(text.data, text.len, line, (size_t)len) != NULL;
}
