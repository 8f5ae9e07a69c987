/* Finding objects and reading their attributes. */
#include "pkcs11/call.h"

#include <string.h>

/* One attribute that cannot be given does not stop the others. */
static CK_RV read_attributes(const struct object *object, CK_ATTRIBUTE *attributes, CK_ULONG count)
{
    CK_RV verdict = CKR_OK;
    if (attributes == NULL && count > 0)
        return CKR_ARGUMENTS_BAD;
    if (object == NULL)
        return CKR_OBJECT_HANDLE_INVALID;
    for (CK_ULONG i = 0; i < count; i++) {
        CK_RV rv = object_read(object, &attributes[i]);
        if (rv != CKR_OK && verdict != CKR_BUFFER_TOO_SMALL)
            verdict = rv;
    }
    return verdict;
}

CK_RV C_GetAttributeValue(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ATTRIBUTE *templ,
                          CK_ULONG count)
{
    struct call call;
    return call_end(&call, call_begin_in_session(&call, session)
                               ? read_attributes(token_object(call.token, object), templ, count)
                               : call.refusal);
}

static CK_RV search(struct task *task, const CK_ATTRIBUTE *wanted, CK_ULONG count)
{
    const struct token *token = task->token;
    if (wanted == NULL && count > 0)
        return CKR_ARGUMENTS_BAD;
    for (CK_ULONG i = 0; i < count; i++) {
        if (wanted[i].pValue == NULL && wanted[i].ulValueLen > 0)
            return CKR_ATTRIBUTE_VALUE_INVALID;
    }
    for (size_t i = 0; i < token->object_count; i++) {
        const CK_OBJECT_HANDLE handle = token->first_handle + i;
        if (object_matches(&token->objects[i], wanted, count))
            put_bytes(&task->held, &handle, sizeof(handle));
    }
    return task->held.failed ? CKR_HOST_MEMORY : CKR_OK;
}

CK_RV C_FindObjectsInit(CK_SESSION_HANDLE session, CK_ATTRIBUTE *templ, CK_ULONG count)
{
    struct call call;
    return call_end(&call, call_begin_task(&call, session, TO_FIND)
                               ? call_go_on(&call, search(call.task, templ, count))
                               : call.refusal);
}

static CK_RV give_found(struct call *call, CK_OBJECT_HANDLE *handles, CK_ULONG room,
                        CK_ULONG *count)
{
    struct buffer *found = &call->task->held;
    size_t left = found->len / sizeof(*handles);
    call->task_goes_on = true;
    if (handles == NULL || count == NULL)
        return CKR_ARGUMENTS_BAD;
    *count = left < room ? left : room;
    if (*count > 0) {
        memcpy(handles, found->data, *count * sizeof(*handles));
        buffer_drop_front(found, *count * sizeof(*handles));
    }
    return CKR_OK;
}

CK_RV C_FindObjects(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE *object, CK_ULONG max_object_count,
                    CK_ULONG *object_count)
{
    struct call call;
    return call_end(&call, call_resume_task(&call, session, TO_FIND)
                               ? give_found(&call, object, max_object_count, object_count)
                               : call.refusal);
}

CK_RV C_FindObjectsFinal(CK_SESSION_HANDLE session)
{
    struct call call;
    return call_end(&call, call_resume_task(&call, session, TO_FIND) ? CKR_OK : call.refusal);
}
