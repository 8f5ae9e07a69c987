#include "host.h"

#include <openssl/conf.h>
#include <openssl/pem.h>
#include <openssl/provider.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *key_file_path;
EVP_PKEY *hermes;
EVP_PKEY *original;
EVP_PKEY *other;

static const char *original_path;
static const char *other_path;

static OSSL_PROVIDER *loaded_default;
static OSSL_PROVIDER *loaded_hermes;

static void unload_providers(void)
{
    (void)OSSL_PROVIDER_unload(loaded_hermes);
    (void)OSSL_PROVIDER_unload(loaded_default);
}

const char *host_loader(void)
{
    return getenv("HOST_LOADER");
}

static bool load_with(const char *loader)
{
    if (OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) != 1 ||
        OSSL_PROVIDER_available(NULL, "hermes"))
        return false;
    if (strcmp(loader, "CONF_modules_load_file") == 0)
        return CONF_modules_load_file(getenv("OPENSSL_CONF"), NULL, 0) == 1;
    loaded_default = OSSL_PROVIDER_load(NULL, "default");
    loaded_hermes = OSSL_PROVIDER_load(NULL, "hermes");
    return loaded_default != NULL && loaded_hermes != NULL && atexit(unload_providers) == 0 &&
           EVP_set_default_properties(NULL, "?provider!=hermes") == 1;
}

bool host_take_arguments(int argc, char **argv)
{
    if (argc != 4) {
        print_error("usage: %s KEY_FILE ORIGINAL_KEY OTHER_KEY\n", argv[0]);
        return false;
    }
    key_file_path = argv[1];
    original_path = argv[2];
    other_path = argv[3];
    return host_loader() == NULL || load_with(host_loader());
}

EVP_PKEY *load_key(const char *path, OSSL_LIB_CTX *library)
{
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *key = PEM_read_bio_PrivateKey_ex(file, NULL, NULL, NULL, library, NULL);
    BIO_free(file);
    return key;
}

bool is_hermes(const EVP_PKEY *key)
{
    const OSSL_PROVIDER *provider = key != NULL ? EVP_PKEY_get0_provider(key) : NULL;
    return provider != NULL && strcmp(OSSL_PROVIDER_get0_name(provider), "hermes") == 0;
}

static bool queue_is_empty(void)
{
    bool empty = ERR_peek_error() == 0;
    ERR_print_errors_fp(stderr);
    return empty;
}

int host_setup(void **state)
{
    (void)state;
    hermes = load_key(key_file_path, NULL);
    original = load_key(original_path, NULL);
    other = load_key(other_path, NULL);
    bool loaded = is_hermes(hermes) && original != NULL && !is_hermes(original) && other != NULL;
    return queue_is_empty() && loaded ? 0 : -1;
}

int host_teardown(void **state)
{
    (void)state;
    EVP_PKEY_free(hermes);
    EVP_PKEY_free(original);
    EVP_PKEY_free(other);
    return queue_is_empty() ? 0 : -1;
}

bool same_bytes(const struct bytes *a, const struct bytes *b)
{
    return a->len == b->len && memcmp(a->data, b->data, a->len) == 0;
}

const char *usual_hash(const EVP_PKEY *key)
{
    return EVP_PKEY_is_a(key, "ED25519") ? NULL : "SHA256";
}

bool sign_message(EVP_PKEY *key, struct bytes *signature)
{
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    signature->len = sizeof(signature->data);
    bool ok = EVP_DigestSignInit_ex(signer, NULL, usual_hash(key), NULL, NULL, key, NULL) == 1 &&
              EVP_DigestSign(signer, signature->data, &signature->len, MESSAGE, MESSAGE_LEN) == 1;
    EVP_MD_CTX_free(signer);
    return ok;
}

bool is_signature_of(EVP_PKEY *key, const struct bytes *made)
{
    EVP_MD_CTX *verifier = EVP_MD_CTX_new();
    bool ok =
        EVP_DigestVerifyInit_ex(verifier, NULL, usual_hash(key), NULL, NULL, key, NULL) == 1 &&
        EVP_DigestVerify(verifier, made->data, made->len, MESSAGE, MESSAGE_LEN) == 1;
    EVP_MD_CTX_free(verifier);
    return ok;
}

bool is_originals_signature(const struct bytes *made)
{
    struct bytes expected;
    if (EVP_PKEY_is_a(original, "EC") || EVP_PKEY_is_a(original, "ED25519"))
        return is_signature_of(original, made);
    return sign_message(original, &expected) && same_bytes(made, &expected);
}

bool signs_like_original(EVP_PKEY *key)
{
    struct bytes made;
    return sign_message(key, &made) && is_originals_signature(&made);
}

void assert_refused(const char *words)
{
    bool found = false;
    const char *detail = NULL;
    unsigned long code = 0;
    while ((code = ERR_get_error_all(NULL, NULL, NULL, &detail, NULL)) != 0) {
        const char *library = ERR_lib_error_string(code);
        found = found || (library != NULL && strcmp(library, "hermes") == 0 &&
                          ERR_reason_error_string(code) != NULL && strstr(detail, words) != NULL);
    }
    if (!found)
        fail_msg("Hermes queued no error that says \"%s\"", words);
}

struct sockets open_sockets(void)
{
    struct sockets found = {0};
    struct stat file;
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_MAX; fd++) {
        /* By name, because another thread may be opening it, and TSan calls fstat a race then. */
        char path[32];
        (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
        if (stat(path, &file) == 0 && S_ISSOCK(file.st_mode))
            found.inodes[found.count++] = file.st_ino;
    }
    return found;
}

size_t still_open(const struct sockets *earlier)
{
    struct sockets now = open_sockets();
    size_t count = 0;
    for (size_t i = 0; i < earlier->count; i++) {
        for (size_t j = 0; j < now.count; j++)
            count += earlier->inodes[i] == now.inodes[j];
    }
    return count;
}
