#include "crypto/share_ops.h"

#include <endian.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <string.h>

const struct share_ops *share_ops_of(const struct scheme *scheme)
{
    static const struct share_ops *const table[] = {
        [MODE_D_RSA] = &share_ops_d_rsa,
        [MODE_T_RSA] = &share_ops_t_rsa,
        [MODE_ECDSA] = &share_ops_ecdsa,
        [MODE_ED25519] = &share_ops_ed25519,
    };
    _Static_assert(COUNT_OF(table) == MODE_COUNT, "every mode needs a row");
    return table[scheme->mode];
}

bool deal_check_threshold(const struct scheme *scheme, const struct sharing *sharing,
                          struct error *err)
{
    unsigned nodes = set_size(sharing->members);
    bool possible =
        set_within(sharing->members, ALL_NODES) && sharing->threshold >= 2 &&
        (scheme->is_additive ? sharing->threshold == nodes
                             : scheme_nodes_to_use(scheme, sharing->threshold) <= nodes);
    return possible || FAIL(err, ERROR_ARGUMENT, "%s cannot have threshold %u on %u nodes",
                            scheme->name, sharing->threshold, nodes);
}

/* EVP_PKEY_get_bn_param would skip leading zeros in variable time. */
bool private_number(const EVP_PKEY *key, const char *name, uint8_t *out, size_t len)
{
    OSSL_PARAM params[] = {OSSL_PARAM_construct_BN(name, out, len), OSSL_PARAM_END};
    memset(out, 0, len);
    if (!EVP_PKEY_get_params(key, params) || !OSSL_PARAM_modified(params))
        return false;
#if BYTE_ORDER == LITTLE_ENDIAN
    for (size_t i = 0; i < len / 2; i++) {
        uint8_t low = out[i];
        out[i] = out[len - 1 - i];
        out[len - 1 - i] = low;
    }
#endif
    return true;
}

bool deal_check_result(const struct scheme *scheme, const struct sharing *sharing,
                       const struct dealt *dealt, struct error *err)
{
    struct sharing result = *sharing;
    unsigned first = set_next(sharing->members, 0);
    result.commitments = buffer_span(&dealt->commitments);
    return share_ops_of(scheme)->share_is_valid(&result, first,
                                                buffer_span(&dealt->shares[first])) ||
           FAIL(err, ERROR_MALFORMED,
                "the private key does not fit its public half; test it with 'openssl pkey -check'");
}

void dealt_free(struct dealt *dealt)
{
    buffer_free(&dealt->commitments);
    FOR_EACH_NODE (i, ALL_NODES)
        buffer_free(&dealt->shares[i]);
}
