/* PKCS#11's conventions for giving results to the caller. */
#pragma once

#include "base/buffer.h"

#include <p11-kit/pkcs11.h>

#define MANUFACTURER "Hermes"
/* Not the header's, which may describe a later version with a longer list of functions. */
#define INTERFACE_VERSION 2, 40
#define MODULE_VERSION ((CK_VERSION){HERMES_VERSION_MAJOR, HERMES_VERSION_MINOR})

/* Fills a field of fixed size, with blanks and no terminator. */
#define OUTPUT_TEXT(field, text) output_text(field, sizeof(field), text)
void output_text(CK_UTF8CHAR *field, size_t size, const char *text);

/*
 * Says how much room a result needs. True if it is to be written. Otherwise `verdict` is the
 * answer: to a question about the size, or to a buffer that is too small.
 */
bool output_fits(const void *out, CK_ULONG *room, size_t needed, CK_RV *verdict);
