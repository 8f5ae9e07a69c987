#include "link/tls.h"

#include "crypto/context.h"
#include "link/narrow_context.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdatomic.h>

#define CERTIFICATE_MAX 4096

/* As ALPN lists them, each after its length. */
static const uint8_t protocols[] = {8, 'h', 'e', 'r', 'm', 'e', 's', '/', '2'};

/* Unlike identity_key, it takes the public half from the pin, and so does no arithmetic. */
static EVP_PKEY *key_pair(const struct identity *identity)
{
    OSSL_PARAM params[] = {
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, (void *)identity->seed,
                                          sizeof(identity->seed)),
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)identity->pin.bytes,
                                          ID_LEN),
        OSSL_PARAM_END,
    };
    EVP_PKEY *key = NULL;
    OSSL_LIB_CTX *library = narrow_context();
    EVP_PKEY_CTX *importer =
        library != NULL ? EVP_PKEY_CTX_new_from_name(library, "ED25519", NULL) : NULL;
    if (importer != NULL && EVP_PKEY_fromdata_init(importer) == 1)
        (void)EVP_PKEY_fromdata(importer, &key, EVP_PKEY_KEYPAIR, params);
    EVP_PKEY_CTX_free(importer);
    return key;
}

/* X509_set_pubkey would set up every encoder, and search the decoders of the host's context. */
static bool set_pin(X509 *certificate, const struct id *pin)
{
    uint8_t *copy = OPENSSL_memdup(pin->bytes, ID_LEN);
    if (copy != NULL &&
        X509_PUBKEY_set0_param((X509_PUBKEY *)X509_get_X509_PUBKEY(certificate),
                               OBJ_nid2obj(NID_ED25519), V_ASN1_UNDEF, NULL, copy, ID_LEN))
        return true;
    OPENSSL_free(copy);
    return false;
}

/* Only parsing turns the bytes from set_pin into a key that libssl can use. */
static X509 *parsed_copy(const X509 *draft)
{
    uint8_t *der = NULL;
    int len = i2d_X509(draft, &der);
    const uint8_t *at = der;
    X509 *copy = len > 0 ? X509_new_ex(narrow_context(), NULL) : NULL;
    bool ok = copy != NULL && d2i_X509(&copy, &at, len) != NULL && X509_get0_pubkey(copy) != NULL;
    OPENSSL_free(der);
    if (ok)
        return copy;
    X509_free(copy);
    return NULL;
}

/* TLS needs a certificate to carry the key. Nobody reads its name or dates. */
static X509 *self_signed(EVP_PKEY *key, const struct id *pin)
{
    X509 *draft = X509_new_ex(narrow_context(), NULL);
    X509_NAME *name = X509_NAME_new();
    bool ok = draft != NULL && name != NULL &&
              X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_ASC,
                                         (const uint8_t *)"hermes", -1, -1, 0) &&
              X509_set_subject_name(draft, name) && X509_set_issuer_name(draft, name) &&
              ASN1_INTEGER_set(X509_get_serialNumber(draft), 1) &&
              ASN1_TIME_set_string(X509_getm_notBefore(draft), "700101000000Z") &&
              ASN1_TIME_set_string(X509_getm_notAfter(draft), "99991231235959Z") &&
              set_pin(draft, pin) && X509_sign(draft, key, NULL) > 0;
    X509 *certificate = ok ? parsed_copy(draft) : NULL;
    X509_NAME_free(name);
    X509_free(draft);
    return certificate;
}

static bool get_pin(const X509 *certificate, struct id *pin)
{
    const EVP_PKEY *key = certificate != NULL ? X509_get0_pubkey(certificate) : NULL;
    size_t len = ID_LEN;
    return key != NULL && EVP_PKEY_is_a(key, "ED25519") &&
           EVP_PKEY_get_raw_public_key(key, pin->bytes, &len) == 1 && len == ID_LEN;
}

/*
 * An identity dials several nodes in a row, so the latest certificate is kept. It holds no secret.
 * A thread takes it out to use it: there is no lock, because a child could inherit one held.
 */
static bool use_certificate(SSL *ssl, EVP_PKEY *key, const struct id *pin)
{
    static X509 *_Atomic latest;
    X509 *certificate = atomic_exchange(&latest, NULL);
    struct id certified;
    if (!get_pin(certificate, &certified) || !id_equal(&certified, pin)) {
        X509_free(certificate);
        certificate = self_signed(key, pin);
    }
    bool ok = certificate != NULL && SSL_use_certificate(ssl, certificate);
    X509_free(atomic_exchange(&latest, certificate));
    return ok;
}

static int accept_any_chain(X509_STORE_CTX *store, void *unused)
{
    (void)store;
    (void)unused;
    return 1;
}

static int choose_protocol(SSL *ssl, const uint8_t **chosen, uint8_t *len, const uint8_t *offered,
                           unsigned offered_len, void *unused)
{
    (void)ssl;
    (void)unused;
    return SSL_select_next_proto((uint8_t **)chosen, len, protocols, sizeof(protocols), offered,
                                 offered_len) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

bool tls_speaks_v2(const SSL *ssl)
{
    const uint8_t *chosen = NULL;
    unsigned len = 0;
    SSL_get0_alpn_selected(ssl, &chosen, &len);
    return len > 0;
}

/* Every setting is explicit, because the host's system_default section reaches this context too. */
static bool configure(SSL_CTX *tls)
{
    SSL_CTX_clear_options(tls, SSL_CTX_get_options(tls));
    /* A Suite B cipher string sets flags here that overrule the groups and signatures below. */
    SSL_CTX_clear_cert_flags(tls, SSL_CTX_set_cert_flags(tls, 0));
    SSL_CTX_set_options(tls, SSL_OP_NO_TICKET | SSL_OP_NO_COMPRESSION | SSL_OP_CLEANSE_PLAINTEXT);
    SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                              SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_security_level(tls, 2);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_read_ahead(tls, 1);
    SSL_CTX_set_max_cert_list(tls, CERTIFICATE_MAX);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_cert_verify_callback(tls, accept_any_chain, NULL);
    SSL_CTX_set_alpn_select_cb(tls, choose_protocol, NULL);
    return SSL_CTX_set_alpn_protos(tls, protocols, sizeof(protocols)) == 0 &&
           SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION) &&
           SSL_CTX_set_max_proto_version(tls, TLS1_3_VERSION) && SSL_CTX_set_num_tickets(tls, 0) &&
           SSL_CTX_set_max_early_data(tls, 0) && SSL_CTX_set_block_padding(tls, 0) &&
           SSL_CTX_set_ciphersuites(tls, "TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256") &&
           SSL_CTX_set1_groups_list(tls, "X25519") && SSL_CTX_set1_sigalgs_list(tls, "ed25519") &&
           SSL_CTX_set1_client_sigalgs_list(tls, "ed25519");
}

static SSL_CTX *configured_context(void)
{
    OSSL_LIB_CTX *library = narrow_context();
    /* A host's setting that fails here leaves an error, which would be taken for a link's. */
    ERR_set_mark();
    SSL_CTX *tls = library != NULL ? SSL_CTX_new_ex(library, NULL, TLS_method()) : NULL;
    (void)(tls != NULL ? ERR_pop_to_mark() : ERR_clear_last_mark());
    if (tls != NULL && configure(tls))
        return tls;
    SSL_CTX_free(tls);
    return NULL;
}

SSL_CTX *tls_context_new(const struct identity *identity, struct error *err)
{
    EVP_PKEY *key = key_pair(identity);
    X509 *certificate = key != NULL ? self_signed(key, &identity->pin) : NULL;
    SSL_CTX *tls = configured_context();
    bool ok = certificate != NULL && tls != NULL && SSL_CTX_use_certificate(tls, certificate) &&
              SSL_CTX_use_PrivateKey(tls, key);
    X509_free(certificate);
    EVP_PKEY_free(key);
    if (ok)
        return tls;
    SSL_CTX_free(tls);
    (void)FAIL_OPENSSL(err, "set up TLS");
    return NULL;
}

/* It holds no key. A failure to make it is not final, since memory may only have been short. */
static SSL_CTX *shared_context(void)
{
    static SSL_CTX *_Atomic shared;
    SSL_CTX *none = NULL;
    SSL_CTX *made = shared == NULL ? configured_context() : NULL;
    if (made != NULL && !atomic_compare_exchange_strong(&shared, &none, made))
        SSL_CTX_free(made);
    return shared;
}

SSL *tls_client_new(const struct identity *identity)
{
    EVP_PKEY *key = key_pair(identity);
    SSL_CTX *tls = key != NULL ? shared_context() : NULL;
    SSL *ssl = tls != NULL ? SSL_new(tls) : NULL;
    bool ok =
        ssl != NULL && use_certificate(ssl, key, &identity->pin) && SSL_use_PrivateKey(ssl, key);
    EVP_PKEY_free(key);
    if (ok)
        return ssl;
    SSL_free(ssl);
    return NULL;
}

bool tls_peer_pin(const SSL *ssl, struct id *pin)
{
    return get_pin(SSL_get0_peer_certificate(ssl), pin);
}
