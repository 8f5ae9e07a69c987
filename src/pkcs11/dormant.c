#include "pkcs11/dormant.h"

#include <unistd.h>

static atomic_bool is_awake;
/* A child has another id, and so may initialize once more. */
static _Atomic pid_t initialized_in;

bool is_dormant(void)
{
    return !is_awake;
}

void dormant_wake(void)
{
    is_awake = true;
}

CK_RV dormant_initialize(void)
{
    pid_t process = getpid();
    return atomic_exchange(&initialized_in, process) != process ? CKR_OK
                                                                : CKR_CRYPTOKI_ALREADY_INITIALIZED;
}

CK_RV dormant_finalize(void)
{
    return atomic_exchange(&initialized_in, 0) != 0 ? CKR_OK : CKR_CRYPTOKI_NOT_INITIALIZED;
}

struct token_set *dormant_tokens(void)
{
    static struct token_set none;
    return initialized_in != 0 ? &none : NULL;
}
