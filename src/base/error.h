/* Errors: a code for programs and one line for people. */
#pragma once

#include <stdbool.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* These numbers travel in refusals and are the provider's reason codes. Only append. */
enum error_code {
    ERROR_NONE = 0,
    ERROR_INTERNAL = 1,      /* out of memory, or a library call that cannot fail did */
    ERROR_MALFORMED = 2,     /* bytes that do not parse or verify */
    ERROR_VERSION = 3,       /* a format newer than this program */
    ERROR_FILE = 4,          /* a file cannot be read or written */
    ERROR_ARGUMENT = 5,      /* a value that the caller chose is impossible */
    ERROR_UNSUPPORTED = 6,   /* a key type, hash or padding that Hermes lacks */
    ERROR_DENIED = 7,        /* an unknown peer, or one without the right */
    ERROR_REVOKED = 8,       /* the key file was revoked or the key deleted */
    ERROR_NO_SHARE = 9,      /* too few nodes hold a share of one epoch */
    ERROR_STARTING = 10,     /* the node has not yet heard from its peers */
    ERROR_BUSY = 11,         /* a lock or a limit; try again */
    ERROR_STORAGE = 12,      /* a node cannot write its state */
    ERROR_UNREACHABLE = 13,  /* no connection */
    ERROR_TIMEOUT = 14,      /* no answer in time */
    ERROR_WRONG_PEER = 15,   /* the peer's key is not the pinned one */
    ERROR_WRONG_ANSWER = 16, /* an answer failed its check */
    ERROR_CONFLICT = 17,     /* the request disagrees with the cluster's state */
    ERROR_PADDING = 18,      /* a ciphertext does not decrypt */
    ERROR_NO_STOCK = 19,     /* a node has no presignature to offer yet */
    ERROR_RATE = 20,         /* the key file is over its rate limit */
    ERROR_CODE_COUNT
};

#define ERROR_TEXT_MAX 768

struct error {
    enum error_code code;
    char text[ERROR_TEXT_MAX];
};

void error_set(struct error *err, enum error_code code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Puts "context: " before the text. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_append(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* For `return FAIL(err, code, ...);` in functions that return bool. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_IN(...) (error_prefix(__VA_ARGS__), false)
#define FAIL_MEMORY(err) FAIL(err, ERROR_INTERNAL, "out of memory")
