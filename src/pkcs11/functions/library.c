/* Starting and stopping the module. */
#include "combiner/driver/client.h"
#include "combiner/driver/fork_gate.h"
#include "crypto/context.h"
#include "pkcs11/call.h"
#include "pkcs11/dormant.h"
#include "pkcs11/output.h"

static void in_child(void)
{
    clients_disown();
    state_note_fork();
}

/* The module always locks with pthreads, and never starts a thread. */
static CK_RV check_arguments(const CK_C_INITIALIZE_ARGS *arguments)
{
    if (arguments == NULL)
        return CKR_OK;
    int callbacks = (arguments->CreateMutex != NULL) + (arguments->DestroyMutex != NULL) +
                    (arguments->LockMutex != NULL) + (arguments->UnlockMutex != NULL);
    if (arguments->pReserved != NULL || (callbacks != 0 && callbacks != 4))
        return CKR_ARGUMENTS_BAD;
    return callbacks == 0 || (arguments->flags & CKF_OS_LOCKING_OK) != 0 ? CKR_OK : CKR_CANT_LOCK;
}

/* A child keeps its parent's tokens, since it may have lost the right to read their files. */
static CK_RV initialize(const struct call *call)
{
    struct error ignored;
    struct token_set *tokens = NULL;
    if (call->tokens != NULL)
        return state_restart_after_fork() ? CKR_OK : CKR_CRYPTOKI_ALREADY_INITIALIZED;
    if (!call->has_entered || !crypto_init_in_host(&ignored))
        return CKR_GENERAL_ERROR;
    CK_RV rv = token_set_load(&tokens);
    if (rv != CKR_OK || state_install(tokens))
        return rv;
    token_set_release(tokens);
    return CKR_CRYPTOKI_ALREADY_INITIALIZED;
}

CK_RV C_Initialize(void *init_args)
{
    struct call call;
    CK_RV rv = check_arguments(init_args);
    if (rv != CKR_OK)
        return rv;
    if (is_dormant() && (dormant_tokens() != NULL || token_set_would_be_empty()))
        return dormant_initialize();
    if (!fork_gate_install(in_child))
        return CKR_HOST_MEMORY;
    dormant_wake();
    (void)!call_begin(&call);
    return call_end(&call, initialize(&call));
}

static CK_RV finalize(void)
{
    token_set_release(state_uninstall());
    return CKR_OK;
}

CK_RV C_Finalize(void *reserved)
{
    struct call call;
    if (reserved != NULL)
        return CKR_ARGUMENTS_BAD;
    if (is_dormant())
        return dormant_finalize();
    if (call_begin(&call))
        return call_end(&call, finalize());
    /* After OpenSSL's exit handler the process is ending, and the kernel frees everything. */
    return call_end(&call, call.has_entered ? call.refusal : CKR_OK);
}

static CK_RV get_info(CK_INFO *info)
{
    if (info == NULL)
        return CKR_ARGUMENTS_BAD;
    *info = (CK_INFO){.cryptokiVersion = {INTERFACE_VERSION}, .libraryVersion = MODULE_VERSION};
    OUTPUT_TEXT(info->manufacturerID, MANUFACTURER);
    OUTPUT_TEXT(info->libraryDescription, "Hermes split keys");
    return CKR_OK;
}

CK_RV C_GetInfo(CK_INFO *info)
{
    struct call call;
    return call_end(&call, call_begin(&call) ? get_info(info) : call.refusal);
}
