#include "dealer/pkcs11/trial.h"

#include "combiner/settings.h"
#include "dealer/cluster/rate_wait.h"

#include <dlfcn.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <p11-kit/pkcs11.h>
#include <stdio.h>
#include <string.h>

#define USUAL_SALT_LEN 32
#define MECHANISMS_MAX 64

struct trial {
    CK_FUNCTION_LIST *module;
    CK_SLOT_ID slot;
    CK_SESSION_HANDLE session;
    CK_MECHANISM mechanism;
    CK_RSA_PKCS_PSS_PARAMS pss;
};

static const char *advice_for(CK_RV rv)
{
    switch (rv) {
    case CKR_DEVICE_ERROR:
        return "see 'hermes-dealer status', and raise " TIMEOUT_VARIABLE;
    case CKR_FUNCTION_REJECTED:
        return "see in 'hermes-dealer status' whether the key file is over its --rate, is revoked "
               "or lacks the right to sign";
    case CKR_FUNCTION_FAILED:
    case CKR_HOST_MEMORY:
        return "check the limits on memory and open files, and that every file in the key "
               "directory can be read without an I/O error";
    default:
        return "check that hermes-pkcs11.so is of this version";
    }
}

static bool succeeded(CK_RV rv, const char *function, struct error *err)
{
    return rv == CKR_OK || FAIL(err, ERROR_INTERNAL, "the module's %s failed with code 0x%lx; %s",
                                function, rv, advice_for(rv));
}

static bool load(struct trial *trial, const char *path, struct error *err)
{
    CK_C_GetFunctionList get_functions = NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = library != NULL ? dlsym(library, "C_GetFunctionList") : NULL;
    if (symbol == NULL)
        return FAIL(err, ERROR_FILE,
                    "cannot load the PKCS#11 module: %s; give the path of hermes-pkcs11.so",
                    dlerror());
    memcpy((void *)&get_functions, (const void *)&symbol, sizeof(symbol));
    return succeeded(get_functions(&trial->module), "C_GetFunctionList", err) &&
           succeeded(trial->module->C_Initialize(NULL), "C_Initialize", err);
}

static bool has_label(const struct trial *trial, CK_SLOT_ID slot, const char *label)
{
    CK_TOKEN_INFO info;
    char padded[sizeof(info.label) + 1];
    (void)snprintf(padded, sizeof(padded), "%-*s", (int)sizeof(info.label), label);
    return trial->module->C_GetTokenInfo(slot, &info) == CKR_OK &&
           memcmp(info.label, padded, sizeof(info.label)) == 0;
}

static bool open_token(struct trial *trial, const char *label, struct error *err)
{
    CK_ULONG count = 0;
    if (!succeeded(trial->module->C_GetSlotList(CK_TRUE, NULL, &count), "C_GetSlotList", err))
        return false;
    /* The module numbers its slots from 0. */
    for (CK_SLOT_ID slot = 0; slot < count; slot++) {
        if (!has_label(trial, slot, label))
            continue;
        printf("ok    the module has token '%s' in slot %lu\n", label, slot);
        trial->slot = slot;
        return succeeded(
            trial->module->C_OpenSession(slot, CKF_SERIAL_SESSION, NULL, NULL, &trial->session),
            "C_OpenSession", err);
    }
    return FAIL(err, ERROR_CONFLICT,
                "the module has no token '%s'; check that hermes-pkcs11.so is of this version",
                label);
}

static CK_OBJECT_HANDLE find_key(const struct trial *trial, CK_OBJECT_CLASS class)
{
    CK_ATTRIBUTE wanted = {CKA_CLASS, &class, sizeof(class)};
    CK_OBJECT_HANDLE key = CK_INVALID_HANDLE;
    CK_ULONG count = 0;
    if (trial->module->C_FindObjectsInit(trial->session, &wanted, 1) == CKR_OK) {
        (void)trial->module->C_FindObjects(trial->session, &key, 1, &count);
        (void)trial->module->C_FindObjectsFinal(trial->session);
    }
    return key;
}

static bool begins_with(struct trial *trial, CK_MECHANISM mechanism, CK_OBJECT_HANDLE key)
{
    trial->mechanism = mechanism;
    return trial->module->C_SignInit(trial->session, &trial->mechanism, key) == CKR_OK;
}

/* Tries each listed mechanism as the hash, with each mask function. The module refuses a misfit. */
static bool begins_with_some_hashes(struct trial *trial, CK_MECHANISM_TYPE type,
                                    CK_OBJECT_HANDLE key, const CK_MECHANISM_TYPE *listed,
                                    size_t count)
{
    CK_RSA_PKCS_PSS_PARAMS *pss = &trial->pss;
    for (size_t i = 0; i < count; i++) {
        pss->hashAlg = listed[i];
        for (pss->mgf = CKG_MGF1_SHA1; pss->mgf <= CKG_MGF1_SHA224; pss->mgf++) {
            if (begins_with(trial, (CK_MECHANISM){type, pss, sizeof(*pss)}, key))
                return true;
        }
    }
    return false;
}

/* An RSA-PSS key may insist on one pair of hashes, and on a shortest salt. */
static bool begins_pss(struct trial *trial, CK_OBJECT_HANDLE key, const EVP_PKEY *public_key)
{
    CK_MECHANISM_TYPE listed[MECHANISMS_MAX];
    CK_ULONG count = COUNT_OF(listed);
    size_t salt_len = USUAL_SALT_LEN;
    (void)EVP_PKEY_get_size_t_param(public_key, OSSL_PKEY_PARAM_RSA_PSS_SALTLEN, &salt_len);
    trial->pss.sLen = salt_len;
    if (trial->module->C_GetMechanismList(trial->slot, listed, &count) != CKR_OK)
        return false;
    for (size_t i = count; i-- > 0;) {
        /* That one would take a digest, and not the message. */
        if (listed[i] != CKM_RSA_PKCS_PSS &&
            begins_with_some_hashes(trial, listed[i], key, listed, count))
            return true;
    }
    return false;
}

static bool begin_signing(struct trial *trial, const EVP_PKEY *public_key, struct error *err)
{
    static const CK_MECHANISM_TYPE usual[] = {CKM_SHA256_RSA_PKCS, CKM_ECDSA_SHA256, CKM_EDDSA};
    CK_OBJECT_HANDLE key = find_key(trial, CKO_PRIVATE_KEY);
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        if (begins_with(trial, (CK_MECHANISM){.mechanism = usual[i]}, key))
            return true;
    }
    return begins_pss(trial, key, public_key) ||
           FAIL(err, ERROR_UNSUPPORTED,
                "the module has no mechanism that this key allows; use it through the provider");
}

static bool sign_and_verify(struct trial *trial, struct error *err)
{
    CK_BYTE message[] = "hermes-dealer check";
    CK_BYTE signature[RSA_MAX_BYTES];
    CK_ULONG len = sizeof(signature);
    const CK_FUNCTION_LIST *module = trial->module;
    CK_SESSION_HANDLE session = trial->session;
    CK_OBJECT_HANDLE key = find_key(trial, CKO_PUBLIC_KEY);
    CK_RV rv = CKR_OK;
    unsigned waits = 0;
    do
        rv = module->C_Sign(session, message, sizeof(message), signature, &len);
    while (rv == CKR_FUNCTION_REJECTED && rate_wait(&waits) &&
           begins_with(trial, trial->mechanism, find_key(trial, CKO_PRIVATE_KEY)));
    bool ok =
        succeeded(rv, "C_Sign", err) &&
        succeeded(module->C_VerifyInit(session, &trial->mechanism, key), "C_VerifyInit", err) &&
        succeeded(module->C_Verify(session, message, sizeof(message), signature, len), "C_Verify",
                  err);
    if (ok)
        puts("ok    a signature made through PKCS#11 verifies");
    return ok;
}

bool pkcs11_try(const char *module, const char *label, const EVP_PKEY *public_key, bool may_sign,
                struct error *err)
{
    struct trial trial = {0};
    if (!load(&trial, module, err))
        return false;
    bool ok =
        open_token(&trial, label, err) &&
        (!may_sign || (begin_signing(&trial, public_key, err) && sign_and_verify(&trial, err)));
    (void)trial.module->C_Finalize(NULL);
    return ok;
}
