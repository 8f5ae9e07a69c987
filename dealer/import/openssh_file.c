#include "dealer/import/openssh_file.h"

#include "crypto/context.h"
#include "dealer/import/bcrypt_pbkdf.h"
#include "dealer/import/openssh_key.h"
#include "dealer/import/refusals.h"

#include <openssl/evp.h>
#include <string.h>

#define MAGIC "openssh-key-v1"
#define NAME_SIZE 65
/* About ten minutes of work. A damaged count could otherwise ask for a year. */
#define ROUNDS_MAX 65536
#define KEY_AND_IV_MAX 64

/*
 * No tag is checked. The two check words tell a wrong passphrase, and the key's numbers must fit
 * its public half, which tells damage.
 */
static const struct cipher {
    const char *name;
    const char *openssl_name;
    size_t key_len, iv_len; /* of what is derived from the passphrase */
} ciphers[] = {
    {"aes256-ctr", "AES-256-CTR", 32, 16},
    {"aes192-ctr", "AES-192-CTR", 24, 16},
    {"aes128-ctr", "AES-128-CTR", 16, 16},
    {"aes256-cbc", "AES-256-CBC", 32, 16},
    {"aes192-cbc", "AES-192-CBC", 24, 16},
    {"aes128-cbc", "AES-128-CBC", 16, 16},
    {"aes256-gcm@openssh.com", "AES-256-GCM", 32, 12},
    {"aes128-gcm@openssh.com", "AES-128-GCM", 16, 12},
    {"chacha20-poly1305@openssh.com", "ChaCha20", 64, 0}, /* the second key is for packets */
    {"3des-cbc", "DES-EDE3-CBC", 24, 8},
};

struct container {
    char cipher[NAME_SIZE];
    char derivation[NAME_SIZE];
    struct span derivation_options;
    struct span public_key;
    struct span private_part;
};

bool openssh_is_key_file(struct span bytes)
{
    return bytes.len >= sizeof(MAGIC) && memcmp(bytes.data, MAGIC, sizeof(MAGIC)) == 0;
}

static bool parse(struct span bytes, struct container *file, struct error *err)
{
    struct reader in = reader_of(bytes);
    (void)get_span(&in, sizeof(MAGIC));
    get_text(&in, file->cipher, NAME_SIZE);
    get_text(&in, file->derivation, NAME_SIZE);
    file->derivation_options = get_blob(&in);
    reader_require(&in, get_u32(&in) == 1); /* OpenSSH neither writes nor reads more keys */
    file->public_key = get_blob(&in);
    if (in.failed || !openssh_is_key_file(bytes))
        return fail_for_damage(err);
    file->private_part = get_blob(&in);
    return !in.failed || fail_for_cut(err);
}

static const struct cipher *find_cipher(const struct container *file, struct error *err)
{
    bool is_bcrypt = strcmp(file->derivation, "bcrypt") == 0;
    for (size_t i = 0; is_bcrypt && i < COUNT_OF(ciphers); i++) {
        if (strcmp(file->cipher, ciphers[i].name) == 0)
            return &ciphers[i];
    }
    error_set(err, ERROR_UNSUPPORTED,
              "the key is encrypted with %s, which Hermes lacks; encrypt a copy again with "
              "'ssh-keygen -p -Z aes256-ctr'",
              is_bcrypt ? file->cipher : file->derivation);
    return NULL;
}

static bool derive(const struct container *file, struct passphrase *passphrase, uint8_t *out,
                   size_t len, struct error *err)
{
    struct reader options = reader_of(file->derivation_options);
    struct span salt = get_blob(&options);
    uint32_t rounds = get_u32(&options);
    if (!reader_done(&options) || salt.len == 0 || rounds == 0)
        return fail_for_damage(err);
    if (rounds > ROUNDS_MAX)
        return FAIL(err, ERROR_UNSUPPORTED,
                    "the key asks for %u rounds of bcrypt, so it may be damaged; restore it, or "
                    "encrypt a copy again with 'ssh-keygen -p -a 100'",
                    rounds);
    const char *text = passphrase_need(passphrase, err);
    return text != NULL && bcrypt_pbkdf(text, salt, rounds, out, len, err);
}

static bool decipher(const struct cipher *cipher, const uint8_t *key_and_iv, struct buffer *text,
                     struct error *err)
{
    /* ChaCha20's block 0 is the key of the tag, and its nonce is zero. */
    static const uint8_t from_block_1[16] = {1};
    const uint8_t *iv = cipher->iv_len > 0 ? key_and_iv + cipher->key_len : from_block_1;
    EVP_CIPHER *algorithm = EVP_CIPHER_fetch(crypto_context(), cipher->openssl_name, NULL);
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int len = 0;
    bool ok = algorithm != NULL && context != NULL &&
              EVP_DecryptInit_ex2(context, algorithm, key_and_iv, iv, NULL) &&
              EVP_CIPHER_CTX_set_padding(context, 0) &&
              EVP_DecryptUpdate(context, text->data, &len, text->data, (int)text->len);
    EVP_CIPHER_CTX_free(context);
    EVP_CIPHER_free(algorithm);
    return (ok || FAIL_OPENSSL(err, "decrypt the key")) &&
           ((size_t)len == text->len || fail_for_damage(err));
}

static bool decrypt(const struct container *file, struct passphrase *passphrase,
                    struct buffer *text, struct error *err)
{
    uint8_t key_and_iv[KEY_AND_IV_MAX];
    const struct cipher *cipher = find_cipher(file, err);
    bool ok = cipher != NULL &&
              derive(file, passphrase, key_and_iv, cipher->key_len + cipher->iv_len, err) &&
              decipher(cipher, key_and_iv, text, err);
    wipe(key_and_iv, sizeof(key_and_iv));
    return ok;
}

/* A comment and padding follow the key. */
static EVP_PKEY *read_private_part(struct span plain, struct span public_key, bool was_encrypted,
                                   struct error *err)
{
    struct reader in = reader_of(plain);
    uint32_t check_word = get_u32(&in);
    if (get_u32(&in) != check_word) {
        (void)(was_encrypted ? fail_for_passphrase(err) : fail_for_damage(err));
        return NULL;
    }
    EVP_PKEY *key = openssh_is_pair(public_key, in.rest) ? openssh_get_key(&in) : NULL;
    if (key == NULL)
        (void)fail_for_damage(err);
    return key;
}

EVP_PKEY *openssh_read(struct span bytes, struct passphrase *passphrase, struct error *err)
{
    struct container file = {0};
    struct buffer plain = {0};
    if (!parse(bytes, &file, err) || !openssh_check_type(file.public_key, err))
        return NULL;
    bool is_encrypted = strcmp(file.cipher, "none") != 0;
    put_span(&plain, file.private_part);
    bool ok = (!plain.failed || FAIL_MEMORY(err)) && (plain.len > 0 || fail_for_damage(err)) &&
              (!is_encrypted || decrypt(&file, passphrase, &plain, err));
    EVP_PKEY *key =
        ok ? read_private_part(buffer_span(&plain), file.public_key, is_encrypted, err) : NULL;
    buffer_free(&plain);
    return key;
}
