/* The file that an operator gives to 'hermes-dealer split'. */
#include "fuzz.h"

#include "dealer/import/import.h"
#include "seed.h"

#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PASSPHRASE "fuzz"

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

/* The RSA key is too small to be taken, which is the last thing but one that is checked. */
void fuzz_make_seeds(void)
{
    BIO *out = BIO_new(BIO_s_mem());
    EVP_PKEY *rsa = sim_family_rsa.generate();
    EVP_PKEY *ec = sim_family_ec.generate();
    seed_plain(out, rsa);
    seed_plain(out, ec);
    seed_openssl(true); /* for the salts */
    seed_encrypted(out, ec);
    seed_openssl(false);
    EVP_PKEY_free(rsa);
    EVP_PKEY_free(ec);
    BIO_free(out);
}
