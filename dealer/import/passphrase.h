/* The passphrase of a key or a role file: from --passin, or asked for on the terminal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Set `file_name` and leave the rest zero. */
struct passphrase {
    const char *file_name; /* for the prompt */
    const char *flag;      /* for messages, if it is not --passin */
    bool is_of_role;
    bool is_new;        /* it is to encrypt, so a byte-order mark must not become part of it */
    struct buffer text; /* with a final zero byte; empty until it is known */
    struct buffer line; /* as a file or descriptor gave it */
    unsigned reading;   /* of that line, which `text` is */
};

/* `source` is pass:TEXT, env:NAME, file:PATH, fd:NUMBER or stdin. The last three give one line. */
MUST_USE bool passphrase_read(struct passphrase *passphrase, const char *source, struct error *err);
/* Returns the passphrase, after asking for it if need be. NULL if there is no terminal. */
const char *passphrase_need(struct passphrase *passphrase, struct error *err);
/*
 * If `err` says that it is wrong, takes the next thing that its line may mean: without a byte-order
 * mark, without blanks around it, or with its carriage return. False if none is left.
 */
MUST_USE bool passphrase_retry(struct passphrase *passphrase, struct error *err);
void passphrase_free(struct passphrase *passphrase);
