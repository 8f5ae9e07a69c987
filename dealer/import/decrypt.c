#include "dealer/import/decrypt.h"

#include "crypto/context.h"
#include "crypto/openssl_random.h"
#include "dealer/import/refusals.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <stdio.h>
#include <string.h>

/* PKCS#12 and PEM decryption take no library context, so the default one has to change. */
bool decryptor_open(struct decryptor *decryptor, struct error *err)
{
    decryptor->library = OSSL_LIB_CTX_new();
    if (decryptor->library == NULL)
        return FAIL_MEMORY(err);
    decryptor->providers[0] = OSSL_PROVIDER_load(decryptor->library, "default");
    decryptor->providers[1] = OSSL_PROVIDER_load(decryptor->library, "legacy"); /* may be absent */
    decryptor->providers[2] = openssl_random_attach(decryptor->library);
    decryptor->previous_default = OSSL_LIB_CTX_set0_default(decryptor->library);
    ERR_clear_error();
    return (decryptor->providers[0] != NULL && decryptor->providers[2] != NULL) ||
           FAIL_OPENSSL(err, "load its default provider");
}

void decryptor_close(struct decryptor *decryptor)
{
    if (decryptor->previous_default != NULL)
        (void)OSSL_LIB_CTX_set0_default(decryptor->previous_default);
    for (size_t i = 0; i < COUNT_OF(decryptor->providers); i++) {
        if (decryptor->providers[i] != NULL)
            (void)OSSL_PROVIDER_unload(decryptor->providers[i]);
    }
    OSSL_LIB_CTX_free(decryptor->library);
    ERR_clear_error();
}

static bool fail_for_cipher(struct error *err)
{
    return FAIL(err, ERROR_UNSUPPORTED,
                "the key is encrypted with a cipher that this OpenSSL lacks; install its legacy "
                "provider, or convert the key where it was made");
}

static bool fail_to_decrypt(struct error *err)
{
    for (unsigned long code = 0; (code = ERR_get_error()) != 0;) {
        if (ERR_GET_REASON(code) == ERR_R_UNSUPPORTED)
            return fail_for_cipher(err);
    }
    return fail_for_passphrase(err);
}

static bool take_plain(struct decryptor *decryptor, const PKCS8_PRIV_KEY_INFO *key,
                       struct error *err)
{
    uint8_t *der = NULL;
    int len = i2d_PKCS8_PRIV_KEY_INFO(key, &der);
    if (len <= 0)
        return FAIL_MEMORY(err);
    bool ok = decryptor->take(decryptor->context, (struct span){der, (size_t)len}, err);
    OPENSSL_clear_free(der, (size_t)len);
    return ok;
}

/* PKCS#12 knows two empty passphrases, NULL and "". */
static int length_of(const char *passphrase)
{
    return passphrase != NULL ? (int)strlen(passphrase) : 0;
}

static bool take_shrouded(struct decryptor *decryptor, const X509_SIG *shrouded,
                          const char *passphrase, struct error *err)
{
    ERR_clear_error();
    PKCS8_PRIV_KEY_INFO *key = PKCS8_decrypt(shrouded, passphrase, length_of(passphrase));
    bool ok = key != NULL ? take_plain(decryptor, key, err) : fail_to_decrypt(err);
    PKCS8_PRIV_KEY_INFO_free(key);
    return ok;
}

/* A Java key store, or a file without a MAC, may have a passphrase on its key alone. */
static bool take_encrypted(struct decryptor *decryptor, const X509_SIG *shrouded, const char *guess,
                           struct error *err)
{
    if (take_shrouded(decryptor, shrouded, guess, err))
        return true;
    if (err->code != ERROR_ARGUMENT)
        return false;
    const char *passphrase = passphrase_need(decryptor->passphrase, err);
    return passphrase != NULL && take_shrouded(decryptor, shrouded, passphrase, err);
}

/* NOLINTNEXTLINE(misc-no-recursion): OpenSSL's parser bounds the depth */
static bool take_bags(struct decryptor *decryptor, const STACK_OF(PKCS12_SAFEBAG) * bags,
                      const char *passphrase, struct error *err)
{
    bool ok = true;
    for (int i = 0; ok && i < sk_PKCS12_SAFEBAG_num(bags); i++) {
        const PKCS12_SAFEBAG *bag = sk_PKCS12_SAFEBAG_value(bags, i);
        int kind = PKCS12_SAFEBAG_get_nid(bag);
        if (kind == NID_keyBag)
            ok = take_plain(decryptor, PKCS12_SAFEBAG_get0_p8inf(bag), err);
        else if (kind == NID_pkcs8ShroudedKeyBag)
            ok = take_encrypted(decryptor, PKCS12_SAFEBAG_get0_pkcs8(bag), passphrase, err);
        else if (kind == NID_safeContentsBag)
            ok = take_bags(decryptor, PKCS12_SAFEBAG_get0_safes(bag), passphrase, err);
    }
    return ok;
}

static bool find_pkcs12_passphrase(struct decryptor *decryptor, PKCS12 *file,
                                   const char **passphrase, struct error *err)
{
    *passphrase = NULL;
    if (!PKCS12_mac_present(file) || PKCS12_verify_mac(file, NULL, 0))
        return true;
    *passphrase = "";
    if (PKCS12_verify_mac(file, "", 0))
        return true;
    ERR_clear_error();
    *passphrase = passphrase_need(decryptor->passphrase, err);
    return *passphrase != NULL &&
           (PKCS12_verify_mac(file, *passphrase, length_of(*passphrase)) || fail_to_decrypt(err));
}

/* PKCS12_parse would silently take the first of two keys, and needs the certificates too. */
static bool take_pkcs12(struct decryptor *decryptor, PKCS12 *file, struct error *err)
{
    const char *passphrase = NULL;
    if (!find_pkcs12_passphrase(decryptor, file, &passphrase, err))
        return false;
    STACK_OF(PKCS7) *safes = PKCS12_unpack_authsafes(file);
    bool ok = true;
    for (int i = 0; ok && i < sk_PKCS7_num(safes); i++) {
        PKCS7 *safe = sk_PKCS7_value(safes, i);
        STACK_OF(PKCS12_SAFEBAG) *bags =
            safe->d.ptr == NULL ? NULL
            : PKCS7_type_is_data(safe)
                ? PKCS12_unpack_p7data(safe)
                : PKCS12_unpack_p7encdata(safe, passphrase, length_of(passphrase));
        ok = take_bags(decryptor, bags, passphrase, err);
        sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
    }
    sk_PKCS7_pop_free(safes, PKCS7_free);
    return ok;
}

static X509_SIG *parse_encrypted(struct span der)
{
    return d2i_X509_SIG(NULL, &der.data, (long)der.len);
}

static PKCS12 *parse_pkcs12(struct span der)
{
    return d2i_PKCS12(NULL, &der.data, (long)der.len);
}

bool decrypt_is_container(struct span der)
{
    X509_SIG *encrypted = parse_encrypted(der);
    PKCS12 *file = parse_pkcs12(der);
    bool parsed = encrypted != NULL || file != NULL;
    X509_SIG_free(encrypted);
    PKCS12_free(file);
    return parsed;
}

bool decrypt_container(struct decryptor *decryptor, struct span der, struct error *err)
{
    X509_SIG *encrypted = parse_encrypted(der);
    PKCS12 *file = parse_pkcs12(der);
    bool ok = encrypted != NULL
                  ? take_encrypted(decryptor, encrypted, "", err)
                  : (file != NULL || FAIL_MEMORY(err)) && take_pkcs12(decryptor, file, err);
    X509_SIG_free(encrypted);
    PKCS12_free(file);
    return ok;
}

bool decrypt_traditional(struct decryptor *decryptor, const char *dek_info, struct span der,
                         struct error *err)
{
    char headers[256];
    EVP_CIPHER_INFO cipher;
    (void)snprintf(headers, sizeof(headers), "Proc-Type: 4,ENCRYPTED\nDEK-Info: %s\n", dek_info);
    if (!PEM_get_EVP_CIPHER_INFO(headers, &cipher))
        return ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_UNSUPPORTED_ENCRYPTION
                   ? fail_for_cipher(err)
                   : FAIL(err, ERROR_MALFORMED,
                          "the key's DEK-Info line is damaged; restore it from a good copy");
    const char *passphrase = passphrase_need(decryptor->passphrase, err);
    if (passphrase == NULL)
        return false;

    struct buffer plain = {0};
    long len = (long)der.len;
    put_span(&plain, der);
    ERR_clear_error();
    bool decrypted =
        !plain.failed && PEM_do_header(&cipher, plain.data, &len, NULL, (void *)passphrase);
    bool ok = decrypted &&
              decryptor->take(decryptor->context, (struct span){plain.data, (size_t)len}, err);
    buffer_free(&plain);
    /* One wrong passphrase in 256 passes the cipher's padding check. */
    if (decrypted && (ok || err->code != ERROR_MALFORMED))
        return ok;
    if (decrypted)
        ERR_clear_error();
    return fail_to_decrypt(err);
}
