/* The file that an operator gives to 'hermes-dealer split'. */
#include "fuzz.h"

#include "crypto/key_family.h"
#include "dealer/import/bcrypt_pbkdf.h"
#include "dealer/import/import.h"
#include "seed.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PASSPHRASE "fuzz"

/* In place of the real one, on which a changed count of rounds would spend minutes. */
bool bcrypt_pbkdf(const char *passphrase, struct span salt, uint32_t rounds, uint8_t *out,
                  size_t len, struct error *err)
{
    (void)passphrase;
    (void)rounds;
    (void)err;
    memset(out, salt.data[salt.len - 1], len);
    return true;
}

bool fuzz_one(struct span input)
{
    char path[32];
    struct error err = {0};
    int fd = memfd_create("key", MFD_CLOEXEC);
    if (fd < 0 || write(fd, input.data, input.len) != (ssize_t)input.len)
        abort();
    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    EVP_PKEY *key = import_key(path, "pass:" PASSPHRASE, &err);
    bool ok = key != NULL;
    if (!ok)
        fuzz_check_error(&err);
    EVP_PKEY_free(key);
    (void)close(fd);
    return ok;
}

static void seed(BIO *memory, int written)
{
    char *bytes = NULL;
    struct buffer input = {0};
    long len = BIO_get_mem_data(memory, &bytes);
    if (written <= 0)
        abort();
    put_bytes(&input, bytes, (size_t)len);
    fuzz_seed(&input);
    (void)BIO_reset(memory);
}

static void seed_plain(BIO *out, EVP_PKEY *key)
{
    seed(out, i2d_PrivateKey_bio(out, key));
    seed(out, i2d_PKCS8PrivateKeyInfo_bio(out, key));
    seed(out, PEM_write_bio_PUBKEY(out, key) &&
                  PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL));
}

/* With one round of key derivation, for speed. A cipher of -1 is none. */
static void seed_pkcs12(BIO *out, EVP_PKEY *key, int cipher, int mac_rounds)
{
    PKCS12 *file = PKCS12_create(PASSPHRASE, "www", key, NULL, NULL, cipher, -1, 1, mac_rounds, 0);
    seed(out, i2d_PKCS12_bio(out, file));
    PKCS12_free(file);
}

static void seed_encrypted(BIO *out, EVP_PKEY *key)
{
    const EVP_CIPHER *cipher = EVP_aes_128_cbc();
    PKCS8_PRIV_KEY_INFO *plain = EVP_PKEY2PKCS8(key);
    X509_SIG *shrouded = PKCS8_encrypt(-1, cipher, PASSPHRASE, -1, NULL, 0, 1, plain);
    seed(out, i2d_PKCS8_bio(out, shrouded));
    seed(out, PEM_write_bio_PKCS8(out, shrouded));
    seed(out, PEM_write_bio_PrivateKey_traditional(out, key, cipher, NULL, 0, NULL, PASSPHRASE));
    seed_pkcs12(out, key, NID_aes_128_cbc, 1);
    seed_pkcs12(out, key, -1, -1);
    X509_SIG_free(shrouded);
    PKCS8_PRIV_KEY_INFO_free(plain);
}

static void put_number(struct buffer *out, const EVP_PKEY *key, const char *name)
{
    struct error err;
    sim_require(put_key_number(out, key, name, 0, &err), &err);
}

static void put_octets(struct buffer *out, const EVP_PKEY *key, const char *name)
{
    uint8_t bytes[POINT_MAX_LEN];
    size_t len = 0;
    if (!EVP_PKEY_get_octet_string_param(key, name, bytes, sizeof(bytes), &len))
        abort();
    put_blob(out, (struct span){bytes, len});
}

/* Returns OpenSSH's name of the type. */
static const char *put_openssh_numbers(struct buffer *out, struct buffer *public_part,
                                       const EVP_PKEY *key)
{
    static const char *const rsa_numbers[] = {
        OSSL_PKEY_PARAM_RSA_N,       OSSL_PKEY_PARAM_RSA_E,
        OSSL_PKEY_PARAM_RSA_D,       OSSL_PKEY_PARAM_RSA_COEFFICIENT1,
        OSSL_PKEY_PARAM_RSA_FACTOR1, OSSL_PKEY_PARAM_RSA_FACTOR2};
    if (EVP_PKEY_is_a(key, "RSA")) {
        for (size_t i = 0; i < COUNT_OF(rsa_numbers); i++)
            put_number(out, key, rsa_numbers[i]);
        put_number(public_part, key, OSSL_PKEY_PARAM_RSA_E);
        put_number(public_part, key, OSSL_PKEY_PARAM_RSA_N);
        return "ssh-rsa";
    }
    if (EVP_PKEY_is_a(key, "EC")) {
        put_text(out, "nistp256");
        put_octets(out, key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
        put_span(public_part, buffer_span(out));
        put_number(out, key, OSSL_PKEY_PARAM_PRIV_KEY);
        return "ecdsa-sha2-nistp256";
    }
    put_octets(out, key, OSSL_PKEY_PARAM_PUB_KEY);
    put_span(public_part, buffer_span(out));
    put_octets(out, key, OSSL_PKEY_PARAM_PRIV_KEY);
    return "ssh-ed25519";
}

/* With the key and IV that the stand-in for bcrypt gives a salt of zeros. */
static void encrypt_for_openssh(struct buffer *text)
{
    static const uint8_t zeros[32];
    int len = 0;
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    if (!EVP_EncryptInit_ex2(context, EVP_aes_256_ctr(), zeros, zeros, NULL) ||
        !EVP_EncryptUpdate(context, text->data, &len, text->data, (int)text->len))
        abort();
    EVP_CIPHER_CTX_free(context);
}

static void seed_openssh(BIO *out, const EVP_PKEY *key, bool is_encrypted)
{
    static const uint8_t salt_and_rounds[] = {0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, 16};
    struct buffer numbers = {0};
    struct buffer public_numbers = {0};
    struct buffer public_key = {0};
    struct buffer private_part = {0};
    struct buffer file = {0};
    const char *type = put_openssh_numbers(&numbers, &public_numbers, key);
    put_text(&public_key, type);
    put_span(&public_key, buffer_span(&public_numbers));
    put_u64(&private_part, 0); /* the check words */
    put_text(&private_part, type);
    put_span(&private_part, buffer_span(&numbers));
    if (is_encrypted)
        encrypt_for_openssh(&private_part);
    put_bytes(&file, "openssh-key-v1", sizeof("openssh-key-v1"));
    put_text(&file, is_encrypted ? "aes256-ctr" : "none");
    put_text(&file, is_encrypted ? "bcrypt" : "none");
    put_blob(&file, is_encrypted ? SPAN_OF(salt_and_rounds) : NO_BYTES);
    put_u32(&file, 1);
    put_nested(&file, &public_key);
    put_nested(&file, &private_part);
    seed(out, PEM_write_bio(out, "OPENSSH PRIVATE KEY", "", file.data, (long)file.len));
    fuzz_seed(&file);
    buffer_free(&numbers);
    buffer_free(&public_numbers);
}

/* The RSA key is too small to be taken, which is the last thing but one that is checked. */
void fuzz_make_seeds(void)
{
    BIO *out = BIO_new(BIO_s_mem());
    EVP_PKEY *rsa = sim_family_rsa.generate();
    EVP_PKEY *ec = sim_family_ec.generate();
    EVP_PKEY *ed25519 = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, (uint8_t[32]){1}, 32);
    seed_plain(out, ed25519);
    seed_openssh(out, ed25519, false);
    seed_openssh(out, ed25519, true);
    seed_plain(out, rsa);
    seed_plain(out, ec);
    seed_openssh(out, rsa, false);
    seed_openssh(out, ec, false);
    seed_openssh(out, ec, true);
    seed_openssl(true); /* for the salts */
    seed_encrypted(out, ec);
    seed_openssl(false);
    EVP_PKEY_free(rsa);
    EVP_PKEY_free(ec);
    EVP_PKEY_free(ed25519);
    BIO_free(out);
}
