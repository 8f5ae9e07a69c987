#include "pkcs11/task.h"

#include <openssl/evp.h>
#include <stdlib.h>

CK_RV task_choose(struct task *task, const struct mechanism *mechanism)
{
    task->mechanism = mechanism;
    if (mechanism->hash == HASH_NONE)
        return CKR_OK;
    task->digest = EVP_MD_CTX_new();
    return task->digest != NULL && EVP_DigestInit_ex2(task->digest, hash_md(mechanism->hash), NULL)
               ? CKR_OK
               : CKR_HOST_MEMORY;
}

CK_RV task_add(struct task *task, struct span part, size_t limit)
{
    if (task->digest != NULL)
        return EVP_DigestUpdate(task->digest, part.data, part.len) ? CKR_OK : CKR_FUNCTION_FAILED;
    if (part.len > limit - task->held.len)
        return CKR_DATA_LEN_RANGE;
    put_span(&task->held, part);
    return task->held.failed ? CKR_HOST_MEMORY : CKR_OK;
}

CK_RV task_end_input(struct task *task, struct span *input)
{
    if (task->digest != NULL) {
        uint8_t *digest = buffer_extend(&task->held, (size_t)EVP_MD_CTX_get_size(task->digest));
        if (digest == NULL || !EVP_DigestFinal_ex(task->digest, digest, NULL))
            return CKR_HOST_MEMORY;
    }
    *input = buffer_span(&task->held);
    return CKR_OK;
}

void task_free(struct task *task)
{
    if (task == NULL)
        return;
    EVP_MD_CTX_free(task->digest);
    buffer_free(&task->label);
    buffer_free(&task->held);
    free(task);
}
