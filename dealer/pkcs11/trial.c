#include "dealer/pkcs11/trial.h"

#include "combiner/settings.h"

#include <dlfcn.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <p11-kit/pkcs11.h>
#include <stdio.h>
#include <string.h>

#define USUAL_SALT_LEN 32

struct trial {
    CK_FUNCTION_LIST *module;
    CK_SESSION_HANDLE session;
    CK_MECHANISM mechanism;
    CK_RSA_PKCS_PSS_PARAMS pss;
};

static bool succeeded(CK_RV rv, const char *function, struct error *err)
{
    return rv == CKR_OK ||
           FAIL(err, ERROR_INTERNAL, "the module's %s failed with code 0x%lx; %s", function, rv,
                rv == CKR_DEVICE_ERROR ? "see 'hermes-dealer status', and raise " TIMEOUT_VARIABLE
                                       : "check that hermes-pkcs11.so is of this version");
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

/* An RSA-PSS key may insist on one pair of hashes, and on a shortest salt. */
static bool begins_pss(struct trial *trial, CK_OBJECT_HANDLE key, const EVP_PKEY *public_key)
{
    static const struct {
        CK_MECHANISM_TYPE signature;
        CK_MECHANISM_TYPE hash;
        CK_RSA_PKCS_MGF_TYPE mask;
    } hashes[] = {
        {CKM_SHA256_RSA_PKCS_PSS, CKM_SHA256, CKG_MGF1_SHA256},
        {CKM_SHA384_RSA_PKCS_PSS, CKM_SHA384, CKG_MGF1_SHA384},
        {CKM_SHA512_RSA_PKCS_PSS, CKM_SHA512, CKG_MGF1_SHA512},
        {CKM_SHA224_RSA_PKCS_PSS, CKM_SHA224, CKG_MGF1_SHA224},
        {CKM_SHA1_RSA_PKCS_PSS, CKM_SHA_1, CKG_MGF1_SHA1},
    };
    size_t salt_len = USUAL_SALT_LEN;
    (void)EVP_PKEY_get_size_t_param(public_key, OSSL_PKEY_PARAM_RSA_PSS_SALTLEN, &salt_len);
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        const CK_MECHANISM mechanism = {hashes[i].signature, &trial->pss, sizeof(trial->pss)};
        for (size_t j = 0; j < COUNT_OF(hashes); j++) {
            trial->pss = (CK_RSA_PKCS_PSS_PARAMS){hashes[i].hash, hashes[j].mask, salt_len};
            if (begins_with(trial, mechanism, key))
                return true;
        }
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
    bool ok =
        succeeded(module->C_Sign(session, message, sizeof(message), signature, &len), "C_Sign",
                  err) &&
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
