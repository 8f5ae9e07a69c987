/*
 * Finds PEM blocks in untidy text: saved by Windows, indented, quoted, folded onto one
 * line, or with \n spelled out. OpenSSL's reader takes only the tidy form.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define PEM_WORD_SIZE 80

struct pem_block {
    char label[PEM_WORD_SIZE];
    char encryption[PEM_WORD_SIZE]; /* the DEK-Info header's "CIPHER,IV", or empty */
    bool has_end;
    struct buffer der; /* empty if the block is not valid base64 */
};

/* The one reader of the files that people hand to Hermes. */
struct loose_pem {
    struct span der;        /* all of a file that is DER, and so has no blocks */
    struct pem_block block; /* the one that loose_pem_next found */
    struct buffer unwrapped;
    struct buffer tidy;
    struct span rest;
};

/* Fails only for lack of memory, and then finds no block. Close it either way. */
bool loose_pem_open(struct loose_pem *reader, struct span file);
MUST_USE bool loose_pem_next(struct loose_pem *reader);
void loose_pem_close(struct loose_pem *reader);

/*
 * If the whole file is base64, as a Kubernetes secret or a cloud console shows it, fills the empty
 * `inner` with what that stands for.
 */
MUST_USE bool loose_pem_unwrap(struct span file, struct buffer *inner);
bool looks_like_der(struct span file);
