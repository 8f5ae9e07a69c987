#include "dealer/import/server_files.h"

#include "config/file.h"
#include "config/key_file.h"
#include "config/loose_pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#define KEY_BEGIN "-----BEGIN " KEY_FILE_LABEL "-----"

static bool openssl_finds_key(struct span text)
{
    uint8_t *der = NULL;
    long len = 0;
    (void)ERR_set_mark();
    BIO *memory = BIO_new_mem_buf(text.data, (int)text.len);
    bool found =
        memory != NULL && PEM_bytes_read_bio(&der, &len, NULL, KEY_FILE_LABEL, memory, NULL, "");
    OPENSSL_clear_free(der, (size_t)len);
    BIO_free(memory);
    (void)ERR_pop_to_mark();
    return found;
}

static bool contains(struct span text, const char *words)
{
    return memmem(text.data, text.len, words, strlen(words)) != NULL;
}

static const char *layout_fault(struct span text)
{
    static const struct {
        const char *sign;
        const char *fault;
    } faults[] = {
        {KEY_BEGIN "\\", "its line ends are spelled out with backslashes"},
        {KEY_BEGIN "\rM", "its lines end in a carriage return alone"},
        {KEY_BEGIN " M", "it is folded onto one line"},
        {KEY_BEGIN "M", "it is folded onto one line"},
        {KEY_BEGIN "\n\n", "it has empty lines inside the key"},
        {KEY_BEGIN "\r\n\r\n", "it has empty lines inside the key"},
        {"> " KEY_BEGIN, "its lines are quoted"},
        {"\"" KEY_BEGIN, "it is in quotation marks"},
        {"'" KEY_BEGIN, "it is in quotation marks"},
        {" " KEY_BEGIN, "it is indented"},
        {"\t" KEY_BEGIN, "it is indented"},
        {"\xef\xbb\xbf" KEY_BEGIN, "a byte-order mark comes before the key"},
        {"-" KEY_BEGIN, "no line end separates the key from the block before it"},
    };
    if (!contains(text, "-----"))
        return memchr(text.data, 0, text.len) != NULL ? "it is saved as UTF-16"
                                                      : "all of it is encoded in base64";
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (contains(text, faults[i].sign))
            return faults[i].fault;
    }
    const uint8_t *key = memmem(text.data, text.len, KEY_BEGIN, strlen(KEY_BEGIN));
    if (key != NULL && openssl_finds_key((struct span){key, text.len - (size_t)(key - text.data)}))
        return "a damaged block or stray text comes before the key";
    return "the key's lines are broken up, or have stray characters";
}

bool key_file_check_layout(const char *path, struct error *err)
{
    struct buffer file = {0};
    bool ok = file_read(path, &file, err);
    struct span text = buffer_span(&file);
    if (ok && text.len > 0 && !looks_like_der(text) && !openssl_finds_key(text))
        ok = FAIL(err, ERROR_MALFORMED,
                  "%s is intact, but OpenSSL cannot parse it: %s; write a clean copy of the key "
                  "with 'hermes-dealer update %s --out NEW'",
                  path, layout_fault(text), path);
    buffer_free(&file);
    return ok;
}
