#include "pkcs11/token.h"

const struct object *token_object(const struct token *token, CK_OBJECT_HANDLE handle)
{
    return handle >= token->first_handle && handle - token->first_handle < token->object_count
               ? &token->objects[handle - token->first_handle]
               : NULL;
}

CK_FLAGS token_allows(const struct token *token, const struct mechanism *mechanism)
{
    CK_FLAGS denied = ((token->rights & RIGHT_SIGN) == 0 ? CKF_SIGN : 0) |
                      ((token->rights & RIGHT_DECRYPT) == 0 ? CKF_DECRYPT : 0);
    return mechanism->flags & ~denied;
}
