#include "pkcs11/functions/steps.h"

#include "pkcs11/key_type.h"
#include "pkcs11/output.h"

static const struct {
    CK_FLAGS flag;
    size_t object;
} needs[PURPOSE_COUNT] = {
    [TO_SIGN] = {CKF_SIGN, OBJECT_PRIVATE_KEY},
    [TO_VERIFY] = {CKF_VERIFY, OBJECT_PUBLIC_KEY},
    [TO_DECRYPT] = {CKF_DECRYPT, OBJECT_PRIVATE_KEY},
};

static CK_RV check_use(const struct task *task, CK_MECHANISM_TYPE type, const struct mechanism *row,
                       CK_OBJECT_HANDLE key)
{
    const struct token *token = task->token;
    const struct object *object = token_object(token, key);
    if (object == NULL || object >= &token->objects[OBJECT_FIRST_CERTIFICATE])
        return CKR_KEY_HANDLE_INVALID;
    if (row == NULL)
        return key_types_have(type) ? CKR_KEY_TYPE_INCONSISTENT : CKR_MECHANISM_INVALID;
    if ((row->flags & needs[task->purpose].flag) == 0)
        return CKR_MECHANISM_INVALID;
    return object == &token->objects[needs[task->purpose].object] &&
                   (token_allows(token, row) & needs[task->purpose].flag) != 0
               ? CKR_OK
               : CKR_KEY_FUNCTION_NOT_PERMITTED;
}

static CK_RV begin_with_key(struct task *task, const CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key)
{
    const struct key_type *type = task->token->type;
    if (mechanism == NULL)
        return CKR_ARGUMENTS_BAD;
    const struct span parameter = {mechanism->pParameter, mechanism->ulParameterLen};
    const struct mechanism *row = mechanism_find(type->mechanisms, mechanism->mechanism);
    CK_RV rv = check_use(task, mechanism->mechanism, row, key);
    if (rv != CKR_OK || (rv = task_choose(task, row)) != CKR_OK)
        return rv;
    if (row->parameter == PARAMETER_NONE)
        return parameter.len == 0 ? CKR_OK : CKR_MECHANISM_PARAM_INVALID;
    return parameter.data != NULL ? type->configure(task, parameter) : CKR_MECHANISM_PARAM_INVALID;
}

CK_RV step_begin_with_key(CK_SESSION_HANDLE session, enum purpose purpose,
                          const CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key)
{
    struct call call;
    return call_end(&call, call_begin_task(&call, session, purpose)
                               ? call_go_on(&call, begin_with_key(call.task, mechanism, key))
                               : call.refusal);
}

/* Only what goes to the nodes has a limit. */
static CK_RV add(struct task *task, struct span part)
{
    if (part.data == NULL && part.len > 0)
        return CKR_ARGUMENTS_BAD;
    return task_add(task, part, task->purpose == TO_SIGN ? task->token->type->input_max : SIZE_MAX);
}

CK_RV step_add_part(CK_SESSION_HANDLE session, enum purpose purpose, struct span part)
{
    struct call call;
    if (!call_resume_task(&call, session, purpose))
        return call_end(&call, call.refusal);
    call.task->has_parts = true;
    return call_end(&call, call_go_on(&call, add(call.task, part)));
}

CK_RV step_end_input(struct task *task, const struct span *whole, struct span *input)
{
    if (whole != NULL && task->has_parts)
        return CKR_OPERATION_ACTIVE;
    CK_RV rv = whole != NULL ? add(task, *whole) : CKR_OK;
    return rv == CKR_OK ? task_end_input(task, input) : rv;
}

bool step_has_room(struct call *call, const void *out, CK_ULONG *room, size_t needed, CK_RV *rv)
{
    *rv = CKR_ARGUMENTS_BAD;
    if (room == NULL)
        return false;
    call->task_goes_on = !output_fits(out, room, needed, rv);
    return !call->task_goes_on;
}
