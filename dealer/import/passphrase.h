/* The passphrase of a key or a role file: from --passin, or asked for on the terminal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Set `file_name` and leave the rest zero. Free `text` when done. */
struct passphrase {
    const char *file_name; /* for the prompt */
    const char *flag;      /* for messages, if it is not --passin */
    bool is_of_role;
    struct buffer text; /* with a final zero byte; empty until it is known */
};

/* `source` is pass:TEXT, env:NAME, file:PATH, fd:NUMBER or stdin. The last three give one line. */
MUST_USE bool passphrase_read(struct passphrase *passphrase, const char *source, struct error *err);
/* Returns the passphrase, after asking for it if need be. NULL if there is no terminal. */
const char *passphrase_need(struct passphrase *passphrase, struct error *err);
