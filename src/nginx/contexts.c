#include "nginx/contexts.h"

#include "nginx/handshake.h"
#include "nginx/job.h"

#include <openssl/core_names.h>
#include <openssl/provider.h>

#define PROVIDER_NAME "Hermes"

/* What a context had before. */
struct hook {
    void (*info_callback)(const SSL *ssl, int where, int value);
};

static int hook_index = -1;
static const OSSL_PROVIDER *hermes;

/* It asks the provider, since openssl.cnf may call it anything. */
static int note_if_hermes(OSSL_PROVIDER *provider, void *unused)
{
    char *name = NULL;
    OSSL_PARAM request[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, &name, 0), OSSL_PARAM_END};
    (void)unused;
    if (OSSL_PROVIDER_get_params(provider, request) && name != NULL &&
        strncasecmp(name, PROVIDER_NAME, strlen(PROVIDER_NAME)) == 0)
        hermes = provider;
    return 1;
}

/* The other event methods would report a paused connection's events again and again. */
static bool can_take_over(const SSL *ssl, const ngx_connection_t *connection)
{
    return (ngx_event_flags & NGX_USE_EPOLL_EVENT) && SSL_is_server(ssl) &&
           SSL_get_state(ssl) == TLS_ST_BEFORE && connection != NULL &&
           connection->type == SOCK_STREAM && SSL_get_rbio(ssl) != NULL;
}

/* A signature follows the ServerHello in its flight. RSA key exchange decrypts in a later one. */
static bool will_ask_nodes(const SSL *ssl)
{
    const SSL_CIPHER *cipher = SSL_get_pending_cipher(ssl);
    if (cipher == NULL || SSL_session_reused(ssl) ||
        (SSL_get_state(ssl) != TLS_ST_SW_SRVR_HELLO && SSL_CIPHER_get_kx_nid(cipher) != NID_kx_rsa))
        return false;
    const EVP_PKEY *key = SSL_get_privatekey(ssl);
    return key != NULL && EVP_PKEY_get0_provider(key) == hermes;
}

static void on_info(const SSL *ssl, int where, int value)
{
    const struct hook *hook = SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), hook_index);
    if (hook != NULL && hook->info_callback != NULL)
        hook->info_callback(ssl, where, value);
    if (where == SSL_CB_HANDSHAKE_START) {
        ngx_connection_t *connection = ngx_ssl_get_connection(ssl);
        if (can_take_over(ssl, connection))
            handshake_take_over(connection);
    } else if (where == SSL_CB_ACCEPT_LOOP && will_ask_nodes(ssl)) {
        job_wait_for_turn();
    }
}

static bool hook_context(ngx_pool_t *pool, SSL_CTX *context)
{
    if (context == NULL || SSL_CTX_get_info_callback(context) == on_info)
        return true;
    if (hook_index < 0)
        hook_index = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, NULL);
    struct hook *hook = ngx_palloc(pool, sizeof(*hook));
    if (hook_index < 0 || hook == NULL || !SSL_CTX_set_ex_data(context, hook_index, hook))
        return false;
    hook->info_callback = SSL_CTX_get_info_callback(context);
    SSL_CTX_set_info_callback(context, on_info);
    return true;
}

bool contexts_hook(ngx_cycle_t *cycle)
{
    hermes = NULL;
    (void)OSSL_PROVIDER_do_all(NULL, note_if_hermes, NULL);
    if (hermes == NULL)
        return true;
    /* This list is the one place that has the contexts of all modules, dynamic ones included. */
    for (const ngx_pool_cleanup_t *entry = cycle->pool->cleanup; entry != NULL;
         entry = entry->next) {
        const ngx_ssl_t *ssl = entry->data;
        if (entry->handler == ngx_ssl_cleanup_ctx && !hook_context(cycle->pool, ssl->ctx)) {
            ngx_ssl_error(NGX_LOG_EMERG, cycle->log, 0, "hermes: no memory to hook a TLS context");
            return false;
        }
    }
    return true;
}
