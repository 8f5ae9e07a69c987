#include "dealer/import/find_key.h"

#include "config/key_file.h"
#include "config/loose_pem.h"
#include "crypto/context.h"
#include "crypto/der.h"
#include "dealer/import/decrypt.h"
#include "dealer/import/openssh_file.h"
#include "dealer/import/pkcs8_v2.h"
#include "dealer/import/refusals.h"

#include <openssl/decoder.h>
#include <openssl/x509.h>
#include <string.h>

struct search {
    struct decryptor decryptor;
    EVP_PKEY *key;
    const char *instead; /* the first thing met that is not a private key */
};

static EVP_PKEY *decode(struct span der, int selection)
{
    EVP_PKEY *key = NULL;
    OSSL_DECODER_CTX *decoder =
        OSSL_DECODER_CTX_new_for_pkey(&key, "DER", NULL, NULL, selection, crypto_context(), NULL);
    if (decoder != NULL)
        (void)OSSL_DECODER_from_data(decoder, &der.data, &der.len);
    OSSL_DECODER_CTX_free(decoder);
    return key;
}

static bool is_public_key(struct span der)
{
    EVP_PKEY *key = decode(der, EVP_PKEY_PUBLIC_KEY);
    bool decoded = key != NULL;
    EVP_PKEY_free(key);
    return decoded;
}

static bool is_certificate(struct span der)
{
    X509 *certificate = d2i_X509(NULL, &der.data, (long)der.len);
    bool parsed = certificate != NULL;
    X509_free(certificate);
    return parsed;
}

/* PKCS#8 that OpenSSL cannot decode: of an algorithm that it lacks, or damaged. */
static bool explain_undecodable(struct span der, struct error *err)
{
    const ASN1_OBJECT *algorithm = NULL;
    char name[80] = "";
    PKCS8_PRIV_KEY_INFO *info = d2i_PKCS8_PRIV_KEY_INFO(NULL, &der.data, (long)der.len);
    if (info != NULL && PKCS8_pkey_get0(&algorithm, NULL, NULL, NULL, info) &&
        OBJ_obj2nid(algorithm) == NID_undef)
        (void)OBJ_obj2txt(name, sizeof(name), algorithm, 1);
    PKCS8_PRIV_KEY_INFO_free(info);
    return name[0] == '\0' ? fail_for_damage(err) : fail_for_type(name, err);
}

/* Takes over the key. */
static bool keep(struct search *search, EVP_PKEY *key, struct error *err)
{
    if (search->key == NULL) {
        search->key = key;
        return true;
    }
    bool same = EVP_PKEY_eq(key, search->key) == 1;
    EVP_PKEY_free(key);
    return same || FAIL(err, ERROR_CONFLICT,
                        "it holds two different private keys; put each in a file of its own");
}

static bool take_private_key(void *context, struct span der, struct error *err)
{
    if (key_file_type_of(der) != KEY_FILE_FOREIGN)
        return FAIL(err, ERROR_CONFLICT,
                    "this is already a Hermes key file; give the original key");
    EVP_PKEY *key = pkcs8_v2_read_ed25519(der);
    if (key == NULL)
        key = decode(der, OSSL_KEYMGMT_SELECT_PRIVATE_KEY);
    return key != NULL ? keep(context, key, err) : explain_undecodable(der, err);
}

static bool take_openssh(struct search *search, struct span bytes, struct error *err)
{
    EVP_PKEY *key = openssh_read(bytes, search->decryptor.passphrase, err);
    return key != NULL && keep(search, key, err);
}

static bool note(struct search *search, const char *instead)
{
    if (search->instead == NULL)
        search->instead = instead;
    return true;
}

static bool take_der(struct search *search, struct span der, struct error *err)
{
    if (der_stated_size(der) > der.len)
        return fail_for_cut(err);
    if (decrypt_is_container(der))
        return decrypt_container(&search->decryptor, der, err) &&
               note(search, "a PKCS#12 file without a private key");
    if (is_certificate(der))
        return note(search, "a certificate");
    return take_private_key(search, der, err) ||
           (err->code == ERROR_MALFORMED && is_public_key(der) && note(search, "a public key"));
}

static bool take_block(struct search *search, const struct pem_block *block, struct error *err)
{
    static const struct {
        const char *words;
        const char *thing;
    } others[] = {
        {"REQUEST", "a certificate request"},  {"CERTIFICATE", "a certificate"},
        {"PUBLIC KEY", "a public key"},        {ROLE_FILE_LABEL, "a Hermes role file"},
        {"PARAMETERS", "a set of parameters"},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (strstr(block->label, others[i].words) != NULL)
            return note(search, others[i].thing);
    }
    if (strstr(block->label, "PRIVATE") == NULL && strstr(block->label, "PKCS12") == NULL)
        return true;
    bool is_openssh = strstr(block->label, "OPENSSH") != NULL;
    if (!is_openssh && (strstr(block->label, "SSH") != NULL || strstr(block->label, "PGP") != NULL))
        return FAIL(err, ERROR_UNSUPPORTED, "unsupported format %s; convert the key to PKCS#8",
                    block->label);
    if (!block->has_end)
        return fail_for_cut(err);
    if (block->der.len == 0)
        return fail_for_damage(err);
    if (is_openssh)
        return take_openssh(search, buffer_span(&block->der), err);
    return block->encryption[0] != '\0' ? decrypt_traditional(&search->decryptor, block->encryption,
                                                              buffer_span(&block->der), err)
                                        : take_der(search, buffer_span(&block->der), err);
}

/* DER files may have been joined with cat, as PEM files are. */
static bool take_der_files(struct search *search, struct span rest, struct error *err)
{
    while (looks_like_der(rest)) {
        if (!take_der(search, rest, err))
            return false;
        size_t size = der_stated_size(rest);
        rest = (struct span){rest.data + size, rest.len - size};
    }
    return true;
}

static bool contains(struct span text, const char *words)
{
    return text.len > 0 && memmem(text.data, text.len, words, strlen(words)) != NULL;
}

/* The files of SSH programs that are not PEM. */
static void note_ssh_text(struct search *search, struct span text)
{
    static const struct {
        const char *words;
        const char *thing;
    } others[] = {
        {"-cert-v01@openssh.com AAAA", "an SSH certificate"},
        {"BEGIN SSH2 PUBLIC KEY", "a public key"},
        {"ssh-ed25519 AAAA", "a public key"},
        {"ssh-rsa AAAA", "a public key"},
        {"ssh-dss AAAA", "a public key"},
        {" AAAAE2VjZHNh", "a public key"}, /* ecdsa-sha2-, on any curve */
        {"@openssh.com AAAA", "a public key"},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (contains(text, others[i].words))
            (void)note(search, others[i].thing);
    }
}

static bool explain_absence(struct search *search, struct span file, struct span text,
                            struct error *err)
{
    if (contains(text, "PuTTY-User-Key-File"))
        return FAIL(err, ERROR_UNSUPPORTED,
                    "this is PuTTY's format; convert the key with 'puttygen -O private-openssh'");
    if (contains(text, "BEGIN SSH2 ENCRYPTED PRIVATE KEY"))
        return FAIL(err, ERROR_UNSUPPORTED,
                    "this is the format of ssh.com; convert the key with 'ssh-keygen -i'");
    note_ssh_text(search, text);
    if (search->instead != NULL)
        return FAIL(err, ERROR_ARGUMENT, "this is only %s; give the private key", search->instead);
    return FAIL(err, ERROR_MALFORMED,
                "%s; give the server's private key, as PEM, DER, PKCS#12 or an OpenSSH file",
                file.len == 0 ? "it is empty" : "no private key found");
}

static bool take_file(struct search *search, struct span file, struct error *err)
{
    struct loose_pem reader;
    bool ok = (loose_pem_open(&reader, file) || FAIL_MEMORY(err)) &&
              take_der_files(search, reader.der, err);
    struct span bare = reader.unwrapped.len > 0 ? buffer_span(&reader.unwrapped) : file;
    if (ok && openssh_is_key_file(bare))
        ok = take_openssh(search, bare, err);
    while (ok && loose_pem_next(&reader))
        ok = take_block(search, &reader.block, err);
    if (ok && search->key == NULL)
        ok = explain_absence(search, file, buffer_span(&reader.tidy), err);
    loose_pem_close(&reader);
    return ok;
}

EVP_PKEY *find_key(struct span file, struct passphrase *passphrase, struct error *err)
{
    struct search search = {
        .decryptor = {.passphrase = passphrase, .take = take_private_key, .context = &search}};
    bool ok = decryptor_open(&search.decryptor, err) && take_file(&search, file, err);
    decryptor_close(&search.decryptor);
    if (ok)
        return search.key;
    EVP_PKEY_free(search.key);
    return NULL;
}
