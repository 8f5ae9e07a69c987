#include "token.h"

#include "timing.h"

#include <dlfcn.h>
#include <p11-kit/pkcs11.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MOST_SLOTS 8

struct token {
    CK_FUNCTION_LIST *module;
    CK_SESSION_HANDLE session;
    CK_OBJECT_HANDLE key;
    CK_MECHANISM mechanism;
    uint64_t digest[4];
    unsigned char signature[1024];
    CK_ULONG len;
};

static CK_FUNCTION_LIST *module_load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library != NULL, "cannot load the module");
    CK_C_GetFunctionList get_functions = NULL;
    *(void **)&get_functions = dlsym(library, "C_GetFunctionList");
    CK_FUNCTION_LIST *module = NULL;
    REQUIRE(get_functions != NULL && get_functions(&module) == CKR_OK &&
                module->C_Initialize(NULL) == CKR_OK,
            "cannot initialize the module");
    return module;
}

static CK_OBJECT_HANDLE find(const struct token *token, CK_OBJECT_CLASS kind)
{
    CK_ATTRIBUTE wanted = {CKA_CLASS, &kind, sizeof(kind)};
    CK_OBJECT_HANDLE object = 0;
    CK_ULONG count = 0;
    REQUIRE(token->module->C_FindObjectsInit(token->session, &wanted, 1) == CKR_OK &&
                token->module->C_FindObjects(token->session, &object, 1, &count) == CKR_OK &&
                token->module->C_FindObjectsFinal(token->session) == CKR_OK && count == 1,
            "the token lacks a key");
    return object;
}

static CK_MECHANISM choose_mechanism(const struct token *token)
{
    static CK_RSA_PKCS_PSS_PARAMS pss = {CKM_SHA256, CKG_MGF1_SHA256, sizeof(token->digest)};
    CK_KEY_TYPE type = 0;
    CK_ATTRIBUTE wanted = {CKA_KEY_TYPE, &type, sizeof(type)};
    REQUIRE(token->module->C_GetAttributeValue(token->session, token->key, &wanted, 1) == CKR_OK,
            "the key has no type");
    if (type == CKK_RSA)
        return (CK_MECHANISM){CKM_RSA_PKCS_PSS, &pss, sizeof(pss)};
    return (CK_MECHANISM){type == CKK_EC ? CKM_ECDSA : CKM_EDDSA, NULL, 0};
}

struct token *token_open(const char *module, const char *pin)
{
    struct token *token = calloc(1, sizeof(*token));
    REQUIRE(token != NULL, "out of memory");
    token->module = module_load(module);
    CK_SLOT_ID slots[MOST_SLOTS];
    CK_ULONG count = MOST_SLOTS;
    REQUIRE(token->module->C_GetSlotList(CK_TRUE, slots, &count) == CKR_OK && count > 0,
            "the module has no token");
    REQUIRE(token->module->C_OpenSession(slots[0], CKF_SERIAL_SESSION, NULL, NULL,
                                         &token->session) == CKR_OK &&
                token->module->C_Login(token->session, CKU_USER, (unsigned char *)pin,
                                       strlen(pin)) == CKR_OK,
            "cannot log in");
    token->key = find(token, CKO_PRIVATE_KEY);
    token->mechanism = choose_mechanism(token);
    return token;
}

bool token_sign(void *token)
{
    struct token *self = token;
    self->digest[0]++;
    self->len = sizeof(self->signature);
    return self->module->C_SignInit(self->session, &self->mechanism, self->key) == CKR_OK &&
           self->module->C_Sign(self->session, (unsigned char *)self->digest, sizeof(self->digest),
                                self->signature, &self->len) == CKR_OK;
}

bool token_was_right(struct token *token)
{
    CK_OBJECT_HANDLE public_key = find(token, CKO_PUBLIC_KEY);
    return token->module->C_VerifyInit(token->session, &token->mechanism, public_key) == CKR_OK &&
           token->module->C_Verify(token->session, (unsigned char *)token->digest,
                                   sizeof(token->digest), token->signature, token->len) == CKR_OK;
}

void token_close(struct token *token)
{
    (void)token->module->C_Finalize(NULL);
    free(token);
}
