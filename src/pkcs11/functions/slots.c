/* What the host can learn of slots, tokens and mechanisms. */
#include "crypto/key_family.h"
#include "pkcs11/call.h"
#include "pkcs11/key_type.h"
#include "pkcs11/output.h"

#include <string.h>

#define PIN_MAX 255

static CK_RV list_slots(const struct token_set *set, CK_SLOT_ID *slots, CK_ULONG *count)
{
    CK_RV rv = CKR_ARGUMENTS_BAD;
    if (count != NULL && output_fits(slots, count, set->count, &rv)) {
        for (size_t i = 0; i < set->count; i++)
            slots[i] = set->tokens[i].slot;
    }
    return rv;
}

CK_RV C_GetSlotList(CK_BBOOL token_present, CK_SLOT_ID *slot_list, CK_ULONG *count)
{
    struct call call;
    (void)token_present;
    return call_end(&call,
                    call_begin(&call) ? list_slots(call.tokens, slot_list, count) : call.refusal);
}

static CK_RV describe_slot(const struct token *token, CK_SLOT_INFO *info)
{
    if (info == NULL)
        return CKR_ARGUMENTS_BAD;
    *info = (CK_SLOT_INFO){.flags = CKF_TOKEN_PRESENT, .firmwareVersion = MODULE_VERSION};
    OUTPUT_TEXT(info->slotDescription, token->label);
    OUTPUT_TEXT(info->manufacturerID, MANUFACTURER);
    return CKR_OK;
}

CK_RV C_GetSlotInfo(CK_SLOT_ID slot_id, CK_SLOT_INFO *info)
{
    struct call call;
    return call_end(&call, call_begin_in_slot(&call, slot_id) ? describe_slot(call.token, info)
                                                              : call.refusal);
}

/* Hosts store it in URIs, so it follows from the key alone. */
static void find_serial_number(const struct token *token, char hex[static ID_HEX_SIZE])
{
    struct id id = {0};
    struct span bytes;
    if (object_find(&token->objects[OBJECT_PUBLIC_KEY], CKA_ID, &bytes))
        memcpy(id.bytes, bytes.data, bytes.len);
    id_to_hex(&id, hex);
}

static CK_RV describe_token(const struct token *token, CK_TOKEN_INFO *info)
{
    char serial_number[ID_HEX_SIZE];
    if (info == NULL)
        return CKR_ARGUMENTS_BAD;
    const struct token_use use = state_token_use(token);
    *info = (CK_TOKEN_INFO){
        .flags = CKF_TOKEN_INITIALIZED | CKF_USER_PIN_INITIALIZED | CKF_WRITE_PROTECTED,
        .ulMaxSessionCount = CK_EFFECTIVELY_INFINITE,
        .ulSessionCount = use.sessions,
        .ulMaxRwSessionCount = CK_EFFECTIVELY_INFINITE,
        .ulRwSessionCount = use.writing_sessions,
        .ulMaxPinLen = PIN_MAX,
        .ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
        .ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
        .ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
        .ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION,
        .firmwareVersion = MODULE_VERSION,
    };
    find_serial_number(token, serial_number);
    OUTPUT_TEXT(info->label, token->label);
    OUTPUT_TEXT(info->manufacturerID, MANUFACTURER);
    OUTPUT_TEXT(info->model, "split key");
    OUTPUT_TEXT(info->serialNumber, serial_number);
    OUTPUT_TEXT(info->utcTime, "");
    return CKR_OK;
}

CK_RV C_GetTokenInfo(CK_SLOT_ID slot_id, CK_TOKEN_INFO *info)
{
    struct call call;
    return call_end(&call, call_begin_in_slot(&call, slot_id) ? describe_token(call.token, info)
                                                              : call.refusal);
}

/* With no `types` it only counts. */
static size_t collect_mechanisms(const struct token *token, CK_MECHANISM_TYPE *types)
{
    const struct mechanism *const lists[] = {token->type->mechanisms, digest_mechanisms};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct mechanism *row = lists[i]; row->flags != 0; row++) {
            if (token_allows(token, row) == 0)
                continue;
            if (types != NULL)
                types[count] = row->type;
            count++;
        }
    }
    return count;
}

static CK_RV list_mechanisms(const struct token *token, CK_MECHANISM_TYPE *types, CK_ULONG *count)
{
    CK_RV rv = CKR_ARGUMENTS_BAD;
    if (count != NULL && output_fits(types, count, collect_mechanisms(token, NULL), &rv))
        (void)collect_mechanisms(token, types);
    return rv;
}

CK_RV C_GetMechanismList(CK_SLOT_ID slot_id, CK_MECHANISM_TYPE *mechanism_list, CK_ULONG *count)
{
    struct call call;
    return call_end(&call, call_begin_in_slot(&call, slot_id)
                               ? list_mechanisms(call.token, mechanism_list, count)
                               : call.refusal);
}

static CK_RV describe_mechanism(const struct token *token, CK_MECHANISM_TYPE type,
                                CK_MECHANISM_INFO *info)
{
    const struct key_family_ops *family = key_family_of(token->key->family);
    const struct mechanism *row = mechanism_find(token->type->mechanisms, type);
    CK_FLAGS flags = row != NULL ? token_allows(token, row) : 0;
    if (info == NULL)
        return CKR_ARGUMENTS_BAD;
    if (flags != 0)
        *info = (CK_MECHANISM_INFO){(CK_ULONG)family->min_bits, (CK_ULONG)family->max_bits,
                                    flags | token->type->mechanism_flags};
    else if (mechanism_find(digest_mechanisms, type) != NULL)
        *info = (CK_MECHANISM_INFO){.flags = CKF_DIGEST};
    else
        return CKR_MECHANISM_INVALID;
    return CKR_OK;
}

CK_RV C_GetMechanismInfo(CK_SLOT_ID slot_id, CK_MECHANISM_TYPE type, CK_MECHANISM_INFO *info)
{
    struct call call;
    return call_end(&call, call_begin_in_slot(&call, slot_id)
                               ? describe_mechanism(call.token, type, info)
                               : call.refusal);
}
