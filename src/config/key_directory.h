/* The directory of key files that hermes-pkcs11.so serves, and the labels of their tokens. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stddef.h>

#define KEY_DIRECTORY_VARIABLE "HERMES_KEY_DIR"
#define KEY_DIRECTORY_DEFAULT "/etc/hermes/keys"
#define KEY_SUFFIX ".key"
#define CERTIFICATE_SUFFIX ".crt"
#define LABEL_MAX 32

struct listed_key {
    char name[NAME_MAX + 1];   /* without the suffix */
    char label[LABEL_MAX + 1]; /* the name, cut to fit */
    /* The name was cut to another file's label. It gets no token, lest the wrong key sign. */
    const struct listed_key *rival;
};

/* The regular files NAME.key that are not hidden, sorted by NAME, whether readable or not. */
struct key_directory {
    const char *path;
    struct listed_key *keys;
    size_t count;
};

/* Free it even on failure, which is ERROR_FILE unless the system failed. */
MUST_USE bool key_directory_list(struct key_directory *directory, struct error *err);
void key_directory_free(struct key_directory *directory);
/* False if the path is too long. */
MUST_USE bool key_directory_path(const struct key_directory *directory, const char *name,
                                 const char *suffix, char path[static PATH_MAX]);
/* Follows links. Opening anything else, such as a FIFO, could block. */
MUST_USE bool check_regular_file(const char *path, struct error *err);
