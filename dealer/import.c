#include "hermes/dealer/import.h"

#include "hermes/config/file.h"
#include "hermes/config/key_file.h"
#include "hermes/config/pem.h"
#include "hermes/crypto/context.h"

#include <openssl/decoder.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

static bool read_passphrase(const char *source, struct buffer *out, struct error *err)
{
    const char *text = NULL;
    if (strncmp(source, "pass:", 5) == 0)
        text = source + 5;
    else if (strncmp(source, "env:", 4) == 0)
        text = getenv(source + 4);
    if (text != NULL) {
        put_bytes(out, text, strlen(text));
    } else if (strncmp(source, "file:", 5) == 0) {
        if (!file_read(source + 5, out, err))
            return false;
    } else if (strcmp(source, "stdin") == 0 || strncmp(source, "fd:", 3) == 0) {
        int fd = source[0] == 's' ? 0 : (int)strtol(source + 3, NULL, 10);
        if (!file_read_descriptor(fd, source, out, err))
            return false;
    } else {
        return FAIL(err, ERROR_ARGUMENT,
                    "--passin gives no passphrase; use pass:, env:, file:, fd: or stdin");
    }
    put_u8(out, 0);
    if (!out->failed && text == NULL)
        out->data[strcspn((char *)out->data, "\r\n")] = 0;
    return !out->failed || FAIL_MEMORY(err);
}

static EVP_PKEY *decode(struct span file, const char *passphrase)
{
    EVP_PKEY *key = NULL;
    BIO *text = file.len > 0 ? BIO_new_mem_buf(file.data, (int)file.len) : NULL;
    if (text == NULL)
        return NULL;
    key = PEM_read_bio_PrivateKey_ex(text, NULL, NULL, (void *)passphrase, crypto_context(), NULL);
    BIO_free(text);
    if (key != NULL)
        return key;
    OSSL_DECODER_CTX *decoder = OSSL_DECODER_CTX_new_for_pkey(
        &key, "DER", NULL, NULL, EVP_PKEY_PRIVATE_KEY, crypto_context(), NULL);
    if (decoder != NULL &&
        OSSL_DECODER_CTX_set_passphrase(decoder, (const uint8_t *)passphrase, strlen(passphrase)))
        (void)OSSL_DECODER_from_data(decoder, &file.data, &file.len);
    OSSL_DECODER_CTX_free(decoder);
    return key;
}

static bool explain_failure(struct span file, struct error *err)
{
    struct buffer der = {0};
    bool is_key_file = pem_read(file, "PRIVATE KEY", &der) &&
                       key_file_type_of(buffer_span(&der)) != KEY_FILE_FOREIGN;
    buffer_free(&der);
    if (is_key_file)
        return FAIL(err, ERROR_ARGUMENT,
                    "this is already a Hermes key file; give the original key");
    if (file.len > 0 && memmem(file.data, file.len, "ENCRYPTED", strlen("ENCRYPTED")) != NULL)
        return FAIL(err, ERROR_ARGUMENT,
                    "the key is encrypted and the passphrase is wrong or missing; give it with "
                    "--passin");
    if (pem_has_label(file, "CERTIFICATE") &&
        memmem(file.data, file.len, "PRIVATE KEY", strlen("PRIVATE KEY")) == NULL)
        return FAIL(err, ERROR_ARGUMENT, "this is only a certificate; give its private key");
    return FAIL(err, ERROR_MALFORMED,
                "no private key found, or it is damaged; give the server's private key file");
}

static bool is_consistent(EVP_PKEY *key)
{
    EVP_PKEY_CTX *checker = EVP_PKEY_CTX_new_from_pkey(crypto_context(), key, NULL);
    bool ok = checker != NULL && EVP_PKEY_pairwise_check(checker) == 1;
    EVP_PKEY_CTX_free(checker);
    return ok;
}

static bool check_key(EVP_PKEY *key, struct error *err)
{
    if (!EVP_PKEY_is_a(key, "RSA") && !EVP_PKEY_is_a(key, "RSA-PSS"))
        return FAIL(err, ERROR_UNSUPPORTED, "unsupported key type %s; use an RSA key",
                    EVP_PKEY_get0_type_name(key));
    int bits = EVP_PKEY_get_bits(key);
    if (bits < RSA_MIN_BITS || bits > RSA_MAX_BITS)
        return FAIL(err, ERROR_UNSUPPORTED, "the RSA key has %d bits; use one of %d to %d bits",
                    bits, RSA_MIN_BITS, RSA_MAX_BITS);
    return is_consistent(key) ||
           FAIL(err, ERROR_MALFORMED,
                "the key is damaged: its numbers do not fit together; restore it from a good copy");
}

EVP_PKEY *import_key(const char *path, const char *passin, struct error *err)
{
    struct buffer file = {0};
    struct buffer passphrase = {0};
    EVP_PKEY *key = NULL;
    if (file_read(path, &file, err) &&
        read_passphrase(passin != NULL ? passin : "pass:", &passphrase, err)) {
        key = decode(buffer_span(&file), (const char *)passphrase.data);
        if (!(key != NULL ? check_key(key, err) : explain_failure(buffer_span(&file), err))) {
            error_prefix(err, "%s", path);
            EVP_PKEY_free(key);
            key = NULL;
        }
    }
    buffer_free(&file);
    buffer_free(&passphrase);
    return key;
}
