#include "dealer/import/import.h"

#include "config/file.h"
#include "crypto/context.h"
#include "crypto/key_family.h"
#include "dealer/import/find_key.h"

#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

static bool is_consistent(EVP_PKEY *key)
{
    EVP_PKEY_CTX *checker = EVP_PKEY_CTX_new_from_pkey(crypto_context(), key, NULL);
    bool ok = checker != NULL && EVP_PKEY_pairwise_check(checker) == 1;
    EVP_PKEY_CTX_free(checker);
    return ok;
}

static bool check_key(EVP_PKEY *key, struct error *err)
{
    struct buffer public_half = {0};
    const struct key_family_ops *family =
        put_public_key(&public_half, key, err) ? key_family_of(public_half.data[0]) : NULL;
    buffer_free(&public_half);
    if (family == NULL)
        return false;
    int bits = EVP_PKEY_get_bits(key);
    if (bits < family->min_bits || bits > family->max_bits)
        return FAIL(err, ERROR_UNSUPPORTED, "the %s key has %d bits; use one of %d to %d bits",
                    family->openssl_names[0], bits, family->min_bits, family->max_bits);
    return is_consistent(key) || FAIL(err, ERROR_MALFORMED,
                                      "the key is inconsistent: its numbers do not fit together; "
                                      "restore it from a good copy");
}

EVP_PKEY *import_key(const char *path, const char *passin, struct error *err)
{
    bool piped = strcmp(path, "-") == 0;
    struct passphrase passphrase = {.file_name = piped ? "standard input" : path};
    struct buffer file = {0};
    EVP_PKEY *key = NULL;
    if ((passin == NULL || passphrase_read(&passphrase, passin, err)) &&
        (piped ? file_read_descriptor(STDIN_FILENO, passphrase.file_name, &file, err)
               : file_read(path, &file, err))) {
        do
            key = find_key(buffer_span(&file), &passphrase, err);
        while (key == NULL && passphrase_retry(&passphrase, err));
        if (key == NULL || !check_key(key, err)) {
            error_prefix(err, "%s", passphrase.file_name);
            EVP_PKEY_free(key);
            key = NULL;
        }
    }
    buffer_free(&file);
    passphrase_free(&passphrase);
    return key;
}
