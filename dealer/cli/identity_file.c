#include "dealer/cli/identity_file.h"

#include "config/envelope.h"
#include "config/file.h"
#include "config/pem.h"
#include "crypto/random.h"
#include "crypto/sealed_box.h"
#include "dealer/cli/output_files.h"
#include "dealer/import/passphrase.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

/* RFC 9106's choice for little memory. The format fixes them, so no file can ask for more. */
#define ARGON2_PASSES 3
#define ARGON2_MEMORY ((size_t)64 << 20)

_Static_assert(ROLE_SALT_LEN == crypto_pwhash_argon2id_SALTBYTES, "libsodium's salt");

const char *passins_next(struct passins *passins)
{
    const char *source = flag_value_at(passins->arguments, FLAG_PASSIN, passins->used);
    passins->used += source != NULL;
    return source;
}

static bool derive_key(struct encryption *encryption, const char *passphrase, struct error *err)
{
    encryption->is_on = true;
    return (sodium_ready() && crypto_pwhash(encryption->key.bytes, ID_LEN, passphrase,
                                            strlen(passphrase), encryption->salt, ARGON2_PASSES,
                                            ARGON2_MEMORY, crypto_pwhash_ALG_ARGON2ID13) == 0) ||
           FAIL(err, ERROR_INTERNAL, "a passphrase takes %zu MiB of memory; allow that much",
                ARGON2_MEMORY >> 20);
}

static bool take_passout(struct encryption *encryption, const char *source, struct error *err)
{
    struct passphrase passphrase = {.flag = "--passout", .is_new = true};
    bool ok = passphrase_read(&passphrase, source, err);
    const char *text = (const char *)passphrase.text.data;
    ok = ok &&
         (text[0] != '\0' ||
          FAIL(err, ERROR_ARGUMENT, "the passphrase is empty; correct --passout")) &&
         derive_key(encryption, text, err);
    if (ok && (isblank((uint8_t)text[0]) || isblank((uint8_t)text[strlen(text) - 1])))
        output_note("warning: the new passphrase begins or ends with a blank, which is part of it");
    passphrase_free(&passphrase);
    return ok;
}

bool encryption_from_passout(struct encryption *encryption, const struct arguments *arguments,
                             struct error *err)
{
    return encryption_like(NO_BYTES, encryption, arguments, err);
}

bool encryption_like(struct span text, struct encryption *encryption,
                     const struct arguments *arguments, struct error *err)
{
    if (!has_flag(arguments, FLAG_PASSOUT))
        return true;
    struct buffer contents = {0};
    struct span sealed;
    struct error ignored;
    bool has_salt = pem_read(text, ENCRYPTED_ROLE_LABEL, &contents) &&
                    encrypted_role_parse(buffer_span(&contents), encryption, &sealed, &ignored);
    buffer_free(&contents);
    return (has_salt || random_bytes(encryption->salt, ROLE_SALT_LEN) || FAIL_RANDOM(err)) &&
           take_passout(encryption, arguments->value[FLAG_PASSOUT], err);
}

bool encrypted_role_parse(struct span contents, struct encryption *encryption, struct span *sealed,
                          struct error *err)
{
    struct reader in;
    if (envelope_open(contents, FILE_ENCRYPTED_ROLE, &in, err)) {
        get_bytes(&in, encryption->salt, ROLE_SALT_LEN);
        *sealed = get_blob(&in);
        if (reader_done(&in))
            return true;
        error_set(err, ERROR_MALFORMED, "the encrypted role file is malformed");
    }
    if (err->code == ERROR_MALFORMED)
        error_append(err, "; restore it from a good copy");
    return false;
}

bool encrypted_role_open(struct span sealed, const struct encryption *encryption,
                         struct credentials *credentials, struct error *err)
{
    struct buffer plain = {0};
    bool ok = (aead_open(&encryption->key, SPAN_OF(encryption->salt), sealed, &plain) ||
               FAIL(err, ERROR_DENIED,
                    "the passphrase is wrong; give one --passin for each encrypted role file, in "
                    "their order")) &&
              role_file_unpack(buffer_span(&plain), credentials, err);
    buffer_free(&plain);
    return ok;
}

static bool decrypt(const char *path, struct span contents, struct passins *passins,
                    struct credentials *credentials, struct encryption *encryption,
                    struct error *err)
{
    struct span sealed;
    struct passphrase passphrase = {.file_name = path, .flag = passins->flag, .is_of_role = true};
    const char *source = passins_next(passins);
    bool ok = false;
    if (encrypted_role_parse(contents, encryption, &sealed, err) &&
        (source == NULL || passphrase_read(&passphrase, source, err))) {
        do {
            const char *text = passphrase_need(&passphrase, err);
            ok = text != NULL && derive_key(encryption, text, err) &&
                 encrypted_role_open(sealed, encryption, credentials, err);
        } while (!ok && passphrase_retry(&passphrase, err));
    }
    passphrase_free(&passphrase);
    return ok;
}

static bool decode(const char *path, struct span text, struct passins *passins,
                   struct buffer *contents, struct credentials *credentials,
                   struct encryption *encryption, struct error *err)
{
    if (pem_read(text, ROLE_FILE_LABEL, contents))
        return role_file_unpack(buffer_span(contents), credentials, err);
    if (pem_read(text, ENCRYPTED_ROLE_LABEL, contents))
        return decrypt(path, buffer_span(contents), passins, credentials, encryption, err);
    if (pem_has_label(text, ENCRYPTED_ROLE_LABEL))
        return FAIL(err, ERROR_MALFORMED,
                    "the role file is damaged or cut short; restore it from a good copy");
    return role_file_decode(text, credentials, err);
}

bool identity_file_decode(const char *path, struct span text, struct passins *passins,
                          struct credentials *credentials, struct encryption *encryption,
                          struct error *err)
{
    struct buffer contents = {0};
    *credentials = (struct credentials){0};
    bool ok = decode(path, text, passins, &contents, credentials, encryption, err) ||
              FAIL_IN(err, "%s", path);
    buffer_free(&contents);
    if (ok && !encryption->is_on && file_is_exposed(path))
        output_note("warning: " FILE_EXPOSED_WARNING, path);
    return ok;
}

bool identity_file_load(const char *path, struct passins *passins, struct credentials *credentials,
                        struct encryption *encryption, struct error *err)
{
    struct buffer text = {0};
    bool ok = file_read(path, &text, err) &&
              identity_file_decode(path, buffer_span(&text), passins, credentials, encryption, err);
    buffer_free(&text);
    return ok;
}

static bool encrypt(struct span plain, const struct encryption *encryption, struct buffer *contents,
                    struct error *err)
{
    struct buffer sealed = {0};
    sealed.failed |= !aead_seal(&encryption->key, SPAN_OF(encryption->salt), plain, &sealed);
    envelope_begin(contents, FILE_ENCRYPTED_ROLE);
    put_span(contents, SPAN_OF(encryption->salt));
    put_nested(contents, &sealed);
    return envelope_end(contents, err);
}

bool identity_file_encode(const struct credentials *credentials,
                          const struct encryption *encryption, struct buffer *pem,
                          struct error *err)
{
    if (!encryption->is_on)
        return role_file_encode(credentials, pem, err);
    char comment[ROLE_COMMENT_SIZE];
    struct buffer plain = {0};
    struct buffer contents = {0};
    role_file_comment(credentials, comment);
    bool ok = role_file_pack(credentials, &plain, err) &&
              encrypt(buffer_span(&plain), encryption, &contents, err) &&
              pem_write(pem, comment, ENCRYPTED_ROLE_LABEL, buffer_span(&contents), err);
    buffer_free(&plain);
    buffer_free(&contents);
    return ok;
}

bool identity_file_holds(struct span text, const struct credentials *credentials,
                         const struct encryption *encryption)
{
    struct error ignored;
    struct encryption found;
    struct span sealed;
    struct buffer contents = {0};
    struct buffer opened = {0};
    struct buffer plain = {0};
    bool holds = pem_read(text, identity_file_label(encryption), &contents) &&
                 role_file_pack(credentials, &plain, &ignored) &&
                 (!encryption->is_on ||
                  (encrypted_role_parse(buffer_span(&contents), &found, &sealed, &ignored) &&
                   aead_open(&encryption->key, SPAN_OF(found.salt), sealed, &opened)));
    const struct buffer *held = encryption->is_on ? &opened : &contents;
    holds =
        holds && held->len == plain.len && sodium_memcmp(held->data, plain.data, plain.len) == 0;
    buffer_free(&contents);
    buffer_free(&opened);
    buffer_free(&plain);
    return holds;
}

const char *identity_file_label(const struct encryption *encryption)
{
    return encryption->is_on ? ENCRYPTED_ROLE_LABEL : ROLE_FILE_LABEL;
}

bool identity_file_prepare(const struct credentials *credentials,
                           const struct encryption *encryption, const struct arguments *arguments,
                           struct error *err)
{
    struct buffer pem = {0};
    bool ok = identity_file_encode(credentials, encryption, &pem, err) &&
              output_prepare(arguments->value[FLAG_OUT], buffer_span(&pem),
                             has_flag(arguments, FLAG_FORCE), err);
    buffer_free(&pem);
    return ok;
}
