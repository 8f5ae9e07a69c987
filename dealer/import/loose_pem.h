/*
 * Finds PEM blocks in untidy text: saved by Windows, indented, quoted, folded onto one
 * line, or with \n spelled out. OpenSSL's reader takes only the tidy form.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define PEM_WORD_SIZE 80

/* Starts as {0}. Free `der` when done. */
struct pem_block {
    char label[PEM_WORD_SIZE];
    char encryption[PEM_WORD_SIZE]; /* the DEK-Info header's "CIPHER,IV", or empty */
    bool has_end;
    struct buffer der; /* empty if the block is not valid base64 */
};

/* Appends the file's ASCII, with one space for each run of blanks. */
void loose_pem_tidy(struct span file, struct buffer *text);
/* Takes the next block off the front of tidied text. False if there is none. */
MUST_USE bool loose_pem_next(struct span *text, struct pem_block *block);
/* Appends what tidied text decodes to, if it is only base64. Otherwise frees `out`. */
MUST_USE bool loose_pem_decode_base64(struct span text, struct buffer *out);
