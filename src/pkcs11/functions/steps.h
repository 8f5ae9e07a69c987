/* The steps that digesting, signing, verifying and decrypting share. */
#pragma once

#include "pkcs11/call.h"

/* The whole of C_SignInit, C_VerifyInit or C_DecryptInit. */
CK_RV step_begin_with_key(CK_SESSION_HANDLE session, enum purpose purpose,
                          const CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key);
/* The whole of C_DigestUpdate, C_SignUpdate or C_VerifyUpdate. */
CK_RV step_add_part(CK_SESSION_HANDLE session, enum purpose purpose, struct span part);

/*
 * Gives the input, or its digest. `whole` is what a function such as C_Sign got, and NULL for one
 * such as C_SignFinal.
 */
CK_RV step_end_input(struct task *task, const struct span *whole, struct span *input);
/* output_fits, for the result of a task. If it does not, the task goes on. */
bool step_has_room(struct call *call, const void *out, CK_ULONG *room, size_t needed, CK_RV *rv);
