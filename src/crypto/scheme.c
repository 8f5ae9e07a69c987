#include "hermes/crypto/scheme.h"

#include "hermes/crypto/t_rsa.h"

const struct scheme *scheme_of(enum mode mode)
{
    switch (mode) {
    case MODE_D_RSA:
        return &scheme_d_rsa;
    case MODE_T_RSA:
        return &scheme_t_rsa;
    default:
        return NULL;
    }
}

const struct scheme *scheme_choose(const struct public_key *key, unsigned nodes, unsigned threshold,
                                   struct error *err)
{
    if (threshold < 2 || threshold > nodes) {
        error_set(err, ERROR_ARGUMENT,
                  "threshold %u is impossible on %u nodes; choose one from 2 to %u", threshold,
                  nodes, nodes);
        return NULL;
    }
    if (threshold == nodes)
        return &scheme_d_rsa;
    if (!t_rsa_takes_exponent(key->rsa)) {
        error_set(err, ERROR_UNSUPPORTED,
                  "the key's public exponent has a factor below 17, which T-RSA cannot use; "
                  "make a key with exponent 65537, or use threshold %u",
                  nodes);
        return NULL;
    }
    return &scheme_t_rsa;
}

void dealt_free(struct dealt *dealt)
{
    buffer_free(&dealt->commitments);
    FOR_EACH_NODE (i, ALL_NODES)
        buffer_free(&dealt->shares[i]);
}
