/* Role files as the dealer reads and writes them: in the clear, or under a passphrase. */
#pragma once

#include "config/role_file.h"
#include "dealer/cli/flags.h"

#define ROLE_SALT_LEN 16

/* Starts as {0}, which means none. It keeps the key, so a rewrite needs no passphrase. Wipe it. */
struct encryption {
    bool is_on;
    uint8_t salt[ROLE_SALT_LEN];
    struct id key;
};

/* The --passin sources that no role file has used yet. Set `arguments`. */
struct passins {
    const struct arguments *arguments;
    size_t used;
    const char *flag; /* for messages, if the user gives them with another one */
};

/* NULL if none is left. */
const char *passins_next(struct passins *passins);

/* With the passphrase of --passout, if that is given. */
MUST_USE bool encryption_from_passout(struct encryption *encryption,
                                      const struct arguments *arguments, struct error *err);
/* The same with the salt of the role file in `text`, if any: its passphrase then gives its key. */
MUST_USE bool encryption_like(struct span text, struct encryption *encryption,
                              const struct arguments *arguments, struct error *err);

/* Of an encrypted role file's block: reads the salt, and finds the encrypted part. */
MUST_USE bool encrypted_role_parse(struct span contents, struct encryption *encryption,
                                   struct span *sealed, struct error *err);
MUST_USE bool encrypted_role_open(struct span sealed, const struct encryption *encryption,
                                  struct credentials *credentials, struct error *err);

/* An encrypted file takes the next --passin, or else asks on the terminal. */
MUST_USE bool identity_file_decode(const char *path, struct span text, struct passins *passins,
                                   struct credentials *credentials, struct encryption *encryption,
                                   struct error *err);
MUST_USE bool identity_file_load(const char *path, struct passins *passins,
                                 struct credentials *credentials, struct encryption *encryption,
                                 struct error *err);
MUST_USE bool identity_file_encode(const struct credentials *credentials,
                                   const struct encryption *encryption, struct buffer *pem,
                                   struct error *err);
/* Whether the text is a role file with just these credentials, encrypted just so. */
bool identity_file_holds(struct span text, const struct credentials *credentials,
                         const struct encryption *encryption);
const char *identity_file_label(const struct encryption *encryption);
/* Prepares --out. */
MUST_USE bool identity_file_prepare(const struct credentials *credentials,
                                    const struct encryption *encryption,
                                    const struct arguments *arguments, struct error *err);
