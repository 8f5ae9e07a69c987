#include "pkcs11/output.h"

#include <string.h>

void output_text(CK_UTF8CHAR *field, size_t size, const char *text)
{
    memset(field, ' ', size);
    memcpy(field, text, strnlen(text, size));
}

bool output_fits(const void *out, CK_ULONG *room, size_t needed, CK_RV *verdict)
{
    *verdict = out != NULL && *room < needed ? CKR_BUFFER_TOO_SMALL : CKR_OK;
    *room = needed;
    return out != NULL && *verdict == CKR_OK;
}
