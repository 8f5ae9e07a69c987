/* What the host programs share. Those that use cmocka take KEY_FILE ORIGINAL_KEY OTHER_KEY. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MESSAGE ((const uint8_t *)"a message to sign")
#define MESSAGE_LEN 17

/* Such a test gets fresh keys, and must leave the error queue empty. */
#define HOST_TEST(test) cmocka_unit_test_setup_teardown(test, host_setup, host_teardown)

extern const char *key_file_path;
extern EVP_PKEY *hermes;   /* from the key file */
extern EVP_PKEY *original; /* the key that was split */
extern EVP_PKEY *other;

struct bytes {
    uint8_t data[1024];
    size_t len;
};

/* The call by which the host is to load Hermes into the NULL context, or NULL if OpenSSL does. */
const char *host_loader(void);
bool host_take_arguments(int argc, char **argv);
int host_setup(void **state);
int host_teardown(void **state);

EVP_PKEY *load_key(const char *path, OSSL_LIB_CTX *library);
bool is_hermes(const EVP_PKEY *key);
bool same_bytes(const struct bytes *a, const struct bytes *b);

/* SHA-256, or NULL for a key that signs the message itself. */
const char *usual_hash(const EVP_PKEY *key);
/* That hash and default padding. These assert nothing, so a thread or a child may call them. */
bool sign_message(EVP_PKEY *key, struct bytes *signature);
bool is_signature_of(EVP_PKEY *key, const struct bytes *made);
/* The very same for RSA. The others are random, so there it is one that verifies. */
bool is_originals_signature(const struct bytes *made);
bool signs_like_original(EVP_PKEY *key);

/* Empties the queue, which must hold an error from Hermes with these words in its detail. */
void assert_refused(const char *words);

#define DESCRIPTORS_MAX 256

/* A socket's inode is the same in every process that has it. */
struct sockets {
    ino_t inodes[DESCRIPTORS_MAX];
    size_t count;
};

struct sockets open_sockets(void);
size_t still_open(const struct sockets *earlier);
