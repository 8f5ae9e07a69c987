/* The key of --state-key, and the files that it seals. docs/formats.md describes them. */
#pragma once

#include "config/envelope.h"

#include "base/id.h"

/* Low enough for 32 random bytes that happen to end in white space. */
#define STATE_KEY_MIN 24
#define STATE_KEY_MAX 4096

struct state_key {
    struct id secret;
    struct id check; /* stored, so that a wrong key is not mistaken for damage */
    /* From the file's very bytes, in the same allocation. It opens files, and seals none. */
    const struct state_key *verbatim;
};

/* All NULL for a directory in clear. With `old` alone, the directory is to be unsealed. */
struct state_keys {
    struct state_key *current;
    struct state_key *old; /* opens files, and seals none */
};

/* The layout of a text key does not count. In the thread's heap: release it with heap_release. */
struct state_key *state_key_derive(struct span contents, struct error *err);
struct state_key *state_key_load(const char *path, struct error *err);
/* Fails with ERROR_CONFLICT, and says whether a key is missing or wrong. */
const struct state_key *state_keys_find(const struct state_keys *keys, const struct id *check,
                                        struct error *err);

/* Replaces an envelope of a share or of link keys, not yet ended, with a sealed one likewise. */
MUST_USE bool state_file_seal(const struct state_key *key, const char *name, struct buffer *file,
                              struct error *err);
/* Replaces a whole sealed file with the one in clear. Any other file stays as it is. */
MUST_USE bool state_file_unseal(const struct state_keys *keys, const char *name,
                                struct buffer *file, struct error *err);
/* Whether it claims to be sealed with this key or, for NULL, not at all. It may be damaged. */
bool state_file_has_key(struct span file, const struct state_key *key);
