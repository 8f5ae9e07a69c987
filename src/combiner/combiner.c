#include "hermes/combiner.h"

#include "combiner/fork_gate.h"
#include "combiner/gather.h"
#include "crypto/context.h"

#include <openssl/ssl.h>
#include <stdlib.h>

static bool set_up(struct combiner *combiner, struct error *err)
{
    link_pool_init(&combiner->pool);
    if (!routes_init(&combiner->routes, &combiner->file, err) ||
        !public_key_decode(&combiner->key, combiner->file.key.public_key, err))
        return false;
    if (combiner->key.family == FAMILY_EC && !ec_verifier_init(&combiner->verifier, &combiner->key))
        return FAIL_OPENSSL(err, "load the public key");
    combiner->tls = tls_context_new(&combiner->file.credentials.identity, err);
    return combiner->tls != NULL;
}

struct combiner *combiner_new(struct key_file *file, const struct combiner_options *options,
                              struct error *err)
{
    struct combiner *combiner =
        fork_gate_install(link_pools_disown) ? calloc(1, sizeof(*combiner)) : NULL;
    if (combiner == NULL) {
        key_file_free(file);
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    combiner->file = *file;
    wipe(file, sizeof(*file));
    combiner->options = *options;

    fork_gate_enter();
    bool ok = set_up(combiner, err);
    fork_gate_leave();
    if (ok)
        return combiner;
    combiner_free(combiner);
    return NULL;
}

void combiner_free(struct combiner *combiner)
{
    if (combiner == NULL)
        return;
    fork_gate_enter();
    link_pool_destroy(&combiner->pool);
    routes_destroy(&combiner->routes);
    SSL_CTX_free(combiner->tls);
    ec_verifier_free(&combiner->verifier);
    public_key_free(&combiner->key);
    key_file_free(&combiner->file);
    fork_gate_leave();
    free(combiner);
}

const struct key_file *combiner_key_file(const struct combiner *combiner)
{
    return &combiner->file;
}

const struct public_key *combiner_public_key(const struct combiner *combiner)
{
    return &combiner->key;
}

static bool operate(struct combiner *combiner, const struct request *request, struct buffer *result,
                    struct node_check *node_check, struct error *err)
{
    fork_gate_enter();
    bool ok = (combiner->key.family == FAMILY_EC ? gather_ecdsa : gather_rsa)(
        combiner, request, result, node_check, err);
    fork_gate_leave();
    return ok;
}

bool combiner_perform(struct combiner *combiner, const struct request *request,
                      struct buffer *result, struct error *err)
{
    return operate(combiner, request, result, NULL, err);
}

bool combiner_check_nodes(struct combiner *combiner, const struct request *request,
                          struct node_check *node_check, struct error *err)
{
    struct buffer result = {0};
    node_check->roster.nodes = 0;
    bool ok = operate(combiner, request, &result, node_check, err);
    buffer_free(&result);
    return ok;
}

void combiner_abandon(struct exchange *exchange)
{
    fork_gate_enter();
    exchange_end(exchange);
    fork_gate_leave();
}
