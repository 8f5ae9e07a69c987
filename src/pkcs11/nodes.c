#include "pkcs11/nodes.h"

#include "combiner/driver/fork_gate.h"

struct combiner *nodes_join(struct key_file *file, const struct combiner_options *options,
                            struct error *err)
{
    fork_gate_leave();
    struct combiner *combiner = combiner_new(file, options, err);
    fork_gate_enter();
    return combiner;
}

void nodes_leave(struct combiner *combiner)
{
    fork_gate_leave();
    combiner_free(combiner);
    fork_gate_enter();
}

/* Each is one that the standard lists for C_Sign or C_Decrypt, and none ends the session. */
static CK_RV code_for(enum error_code code, enum operation operation)
{
    switch (code) {
    case ERROR_INTERNAL:
        return CKR_FUNCTION_FAILED;
    case ERROR_ARGUMENT:
        return operation == OPERATION_DECRYPT ? CKR_ENCRYPTED_DATA_INVALID : CKR_DATA_INVALID;
    case ERROR_DENIED:
    case ERROR_REVOKED:
    case ERROR_RATE:
        return CKR_FUNCTION_REJECTED;
    default:
        return CKR_DEVICE_ERROR;
    }
}

CK_RV nodes_perform(const struct token *token, const struct request *request, struct buffer *result)
{
    struct error err;
    fork_gate_leave();
    bool ok = combiner_perform(token->combiner, request, result, &err);
    fork_gate_enter();
    return ok ? CKR_OK : code_for(err.code, request->operation);
}
