#include "crypto/share_ops.h"

const struct share_ops *share_ops_of(const struct scheme *scheme)
{
    static const struct share_ops *const table[] = {
        [MODE_D_RSA] = &share_ops_d_rsa,
        [MODE_T_RSA] = &share_ops_t_rsa,
        [MODE_ECDSA] = &share_ops_ecdsa,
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
