#include "config/certificates.h"

#include "config/file.h"
#include "config/loose_pem.h"
#include "crypto/context.h"

#include <string.h>

static X509 *parse(struct span der)
{
    X509 *certificate = X509_new_ex(crypto_context(), NULL);
    if (der.len > 0 && d2i_X509(&certificate, &der.data, (long)der.len) != NULL &&
        X509_get0_pubkey(certificate) != NULL)
        return certificate;
    X509_free(certificate);
    return NULL;
}

/* False if it is damaged. */
static bool add(STACK_OF(X509) * certificates, struct span der)
{
    X509 *certificate = parse(der);
    bool ok = certificate != NULL &&
              X509_add_cert(certificates, certificate, X509_ADD_FLAG_UP_REF | X509_ADD_FLAG_NO_DUP);
    X509_free(certificate);
    return ok;
}

static bool add_blocks(STACK_OF(X509) * certificates, struct loose_pem *reader, int most,
                       const char *path, struct error *err)
{
    const struct pem_block *block = &reader->block;
    for (int number = 1; number <= most && loose_pem_next(reader);) {
        if (strstr(block->label, "CERTIFICATE") == NULL || strstr(block->label, "REQUEST") != NULL)
            continue;
        if (add(certificates, buffer_span(&block->der)))
            number++;
        else if (number == 1)
            return FAIL(err, ERROR_MALFORMED,
                        "%s holds no certificate that can be read: the first is damaged or cut "
                        "short; give one in PEM or DER",
                        path);
        else
            return FAIL(err, ERROR_MALFORMED,
                        "certificate %d in %s is damaged or cut short; restore it from a good copy",
                        number, path);
    }
    return sk_X509_num(certificates) > 0 || add(certificates, reader->der) ||
           FAIL(err, ERROR_MALFORMED, "%s holds no certificate; give one in PEM or DER", path);
}

static STACK_OF(X509) * load(const char *path, int most, struct error *err)
{
    struct buffer file = {0};
    struct loose_pem reader = {0};
    STACK_OF(X509) *certificates = sk_X509_new_null();
    bool ok = (certificates != NULL || FAIL_MEMORY(err)) && file_read(path, &file, err) &&
              (loose_pem_open(&reader, buffer_span(&file)) || FAIL_MEMORY(err)) &&
              add_blocks(certificates, &reader, most, path, err);
    loose_pem_close(&reader);
    buffer_free(&file);
    if (ok)
        return certificates;
    certificates_free(certificates);
    return NULL;
}

X509 *certificate_load(const char *path, struct error *err)
{
    STACK_OF(X509) *certificates = load(path, 1, err);
    X509 *first = sk_X509_shift(certificates);
    certificates_free(certificates);
    return first;
}

/* It compares keys without exporting their numbers, which fails for EC under a default ENGINE. */
bool certificate_is_for(const X509 *certificate, const EVP_PKEY *key)
{
    return EVP_PKEY_eq(X509_get0_pubkey(certificate), key) == 1;
}

static bool move_own_to_front(STACK_OF(X509) * certificates, const EVP_PKEY *key, const char *path,
                              struct error *err)
{
    for (int i = 0; i < sk_X509_num(certificates); i++) {
        if (certificate_is_for(sk_X509_value(certificates, i), key)) {
            /* It cannot fail, since the deletion leaves room. */
            (void)sk_X509_unshift(certificates, sk_X509_delete(certificates, i));
            return true;
        }
    }
    return FAIL(err, ERROR_CONFLICT,
                "no certificate in %s matches the key; use the one issued for this key", path);
}

STACK_OF(X509) * certificates_load(const char *path, const struct key_entry *key, struct error *err)
{
    STACK_OF(X509) *certificates = load(path, INT_MAX, err);
    if (certificates == NULL)
        return NULL;
    EVP_PKEY *public_key = key_entry_to_openssl(key);
    bool ok = (public_key != NULL || FAIL_OPENSSL(err, "read the public key")) &&
              move_own_to_front(certificates, public_key, path, err);
    EVP_PKEY_free(public_key);
    if (ok)
        return certificates;
    certificates_free(certificates);
    return NULL;
}

void certificates_free(STACK_OF(X509) * certificates)
{
    sk_X509_pop_free(certificates, X509_free);
}
