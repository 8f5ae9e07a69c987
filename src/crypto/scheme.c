#include "crypto/scheme.h"

#include "crypto/rsa/t_rsa.h"

const struct scheme *scheme_of(enum mode mode)
{
    switch (mode) {
    case MODE_D_RSA:
        return &scheme_d_rsa;
    case MODE_T_RSA:
        return &scheme_t_rsa;
    case MODE_ECDSA:
        return &scheme_ecdsa;
    default:
        return NULL;
    }
}

unsigned scheme_nodes_to_use(const struct scheme *scheme, unsigned threshold)
{
    return scheme->presigns ? 2 * threshold - 1 : threshold;
}

bool scheme_check_ecdsa(unsigned nodes, unsigned threshold, struct error *err)
{
    unsigned needed = scheme_nodes_to_use(&scheme_ecdsa, threshold);
    if (threshold >= 2 && nodes >= needed)
        return true;
    error_set(err, ERROR_ARGUMENT,
              "an EC key with threshold %u needs 2K-1 = %u nodes, and the cluster has %u; ",
              threshold, needed, nodes);
    if (nodes >= 3)
        error_append(err, "use threshold %u, or ", (nodes + 1) / 2);
    error_append(err, "add nodes with 'hermes-dealer node add'");
    return false;
}

const struct scheme *scheme_choose(const struct public_key *key, unsigned nodes, unsigned threshold,
                                   struct error *err)
{
    if (key->family == FAMILY_EC)
        return scheme_check_ecdsa(nodes, threshold, err) ? &scheme_ecdsa : NULL;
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
