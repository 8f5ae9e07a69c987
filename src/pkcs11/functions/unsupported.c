/* The rest of the standard's functions. A list of functions may have no gaps. */
#include <p11-kit/pkcs11.h>

/* NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-declaration-parameter-name) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define REFUSED(rv, name, ...)                                                                     \
    CK_RV name(__VA_ARGS__)                                                                        \
    {                                                                                              \
        return rv;                                                                                 \
    }
#define UNSUPPORTED(...) REFUSED(CKR_FUNCTION_NOT_SUPPORTED, __VA_ARGS__)

UNSUPPORTED(C_InitToken, CK_SLOT_ID slot_id, CK_BYTE *pin, CK_ULONG pin_len, CK_BYTE *label)
UNSUPPORTED(C_InitPIN, CK_SESSION_HANDLE session, CK_BYTE *pin, CK_ULONG pin_len)
UNSUPPORTED(C_SetPIN, CK_SESSION_HANDLE session, CK_BYTE *old_pin, CK_ULONG old_len,
            CK_BYTE *new_pin, CK_ULONG new_len)
UNSUPPORTED(C_GetOperationState, CK_SESSION_HANDLE session, CK_BYTE *operation_state,
            CK_ULONG *operation_state_len)
UNSUPPORTED(C_SetOperationState, CK_SESSION_HANDLE session, CK_BYTE *operation_state,
            CK_ULONG operation_state_len, CK_OBJECT_HANDLE encryption_key,
            CK_OBJECT_HANDLE authentication_key)
UNSUPPORTED(C_CreateObject, CK_SESSION_HANDLE session, CK_ATTRIBUTE *templ, CK_ULONG count,
            CK_OBJECT_HANDLE *object)
UNSUPPORTED(C_CopyObject, CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ATTRIBUTE *templ,
            CK_ULONG count, CK_OBJECT_HANDLE *new_object)
UNSUPPORTED(C_DestroyObject, CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object)
UNSUPPORTED(C_GetObjectSize, CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ULONG *size)
UNSUPPORTED(C_SetAttributeValue, CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object,
            CK_ATTRIBUTE *templ, CK_ULONG count)
UNSUPPORTED(C_EncryptInit, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key)
UNSUPPORTED(C_Encrypt, CK_SESSION_HANDLE session, CK_BYTE *data, CK_ULONG data_len,
            CK_BYTE *encrypted_data, CK_ULONG *encrypted_data_len)
UNSUPPORTED(C_EncryptUpdate, CK_SESSION_HANDLE session, CK_BYTE *part, CK_ULONG part_len,
            CK_BYTE *encrypted_part, CK_ULONG *encrypted_part_len)
UNSUPPORTED(C_EncryptFinal, CK_SESSION_HANDLE session, CK_BYTE *last_encrypted_part,
            CK_ULONG *last_encrypted_part_len)
UNSUPPORTED(C_DecryptUpdate, CK_SESSION_HANDLE session, CK_BYTE *encrypted_part,
            CK_ULONG encrypted_part_len, CK_BYTE *part, CK_ULONG *part_len)
UNSUPPORTED(C_DecryptFinal, CK_SESSION_HANDLE session, CK_BYTE *last_part, CK_ULONG *last_part_len)
UNSUPPORTED(C_DigestKey, CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key)
UNSUPPORTED(C_SignRecoverInit, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism,
            CK_OBJECT_HANDLE key)
UNSUPPORTED(C_SignRecover, CK_SESSION_HANDLE session, CK_BYTE *data, CK_ULONG data_len,
            CK_BYTE *signature, CK_ULONG *signature_len)
UNSUPPORTED(C_VerifyRecoverInit, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism,
            CK_OBJECT_HANDLE key)
UNSUPPORTED(C_VerifyRecover, CK_SESSION_HANDLE session, CK_BYTE *signature, CK_ULONG signature_len,
            CK_BYTE *data, CK_ULONG *data_len)
UNSUPPORTED(C_DigestEncryptUpdate, CK_SESSION_HANDLE session, CK_BYTE *part, CK_ULONG part_len,
            CK_BYTE *encrypted_part, CK_ULONG *encrypted_part_len)
UNSUPPORTED(C_DecryptDigestUpdate, CK_SESSION_HANDLE session, CK_BYTE *encrypted_part,
            CK_ULONG encrypted_part_len, CK_BYTE *part, CK_ULONG *part_len)
UNSUPPORTED(C_SignEncryptUpdate, CK_SESSION_HANDLE session, CK_BYTE *part, CK_ULONG part_len,
            CK_BYTE *encrypted_part, CK_ULONG *encrypted_part_len)
UNSUPPORTED(C_DecryptVerifyUpdate, CK_SESSION_HANDLE session, CK_BYTE *encrypted_part,
            CK_ULONG encrypted_part_len, CK_BYTE *part, CK_ULONG *part_len)
UNSUPPORTED(C_GenerateKey, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, CK_ATTRIBUTE *templ,
            CK_ULONG count, CK_OBJECT_HANDLE *key)
UNSUPPORTED(C_GenerateKeyPair, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism,
            CK_ATTRIBUTE *public_key_template, CK_ULONG public_key_attribute_count,
            CK_ATTRIBUTE *private_key_template, CK_ULONG private_key_attribute_count,
            CK_OBJECT_HANDLE *public_key, CK_OBJECT_HANDLE *private_key)
UNSUPPORTED(C_WrapKey, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism,
            CK_OBJECT_HANDLE wrapping_key, CK_OBJECT_HANDLE key, CK_BYTE *wrapped_key,
            CK_ULONG *wrapped_key_len)
UNSUPPORTED(C_UnwrapKey, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism,
            CK_OBJECT_HANDLE unwrapping_key, CK_BYTE *wrapped_key, CK_ULONG wrapped_key_len,
            CK_ATTRIBUTE *templ, CK_ULONG attribute_count, CK_OBJECT_HANDLE *key)
UNSUPPORTED(C_DeriveKey, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism,
            CK_OBJECT_HANDLE base_key, CK_ATTRIBUTE *templ, CK_ULONG attribute_count,
            CK_OBJECT_HANDLE *key)
UNSUPPORTED(C_SeedRandom, CK_SESSION_HANDLE session, CK_BYTE *seed, CK_ULONG seed_len)
UNSUPPORTED(C_GenerateRandom, CK_SESSION_HANDLE session, CK_BYTE *random_data, CK_ULONG random_len)
UNSUPPORTED(C_WaitForSlotEvent, CK_FLAGS flags, CK_SLOT_ID *slot, void *reserved)

REFUSED(CKR_FUNCTION_NOT_PARALLEL, C_GetFunctionStatus, CK_SESSION_HANDLE session)
REFUSED(CKR_FUNCTION_NOT_PARALLEL, C_CancelFunction, CK_SESSION_HANDLE session)
/* NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name) */
