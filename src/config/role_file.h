/* A role's self-contained file: its own key, the cluster's policies and a roster. */
#pragma once

#include "config/authority.h"

#define ROLE_FILE_LABEL "HERMES IDENTITY"
/* Only the dealer opens these. */
#define ENCRYPTED_ROLE_LABEL "HERMES ENCRYPTED IDENTITY"
#define ROLE_COMMENT_SIZE 512

/* These numbers are stored. Only append. */
enum role {
    ROLE_UNKNOWN = 0,
    ROLE_ADMIN = 1,
    ROLE_CRON = 2,
    ROLE_NODE = 3,
    ROLE_CLIENT = 4,
    ROLE_ISSUER = 5,
};

/* Starts as {0}. It owns `chain` and `roster_entry`. */
struct credentials {
    enum role role;
    struct identity identity;
    struct chain chain;
    struct entry *roster_entry;
    struct roster roster;
};

const char *role_name(enum role role);

/* Of the file that holds them: 2 adds the chain, once there is a policy. */
unsigned credentials_format(const struct credentials *credentials);
void put_credentials(struct buffer *out, const struct credentials *credentials);
MUST_USE bool get_credentials(struct reader *in, unsigned format, struct credentials *credentials,
                              struct error *err);
/* Appends the next policy, if the chain accepts it, and takes its roster. */
MUST_USE bool credentials_take_policy(struct credentials *credentials, struct span policy,
                                      struct error *err);
/* Without the manifest. Free `to` even after a failure. */
MUST_USE bool credentials_copy(struct credentials *to, const struct credentials *from,
                               struct error *err);
void credentials_free(struct credentials *credentials);

/* What is inside the PEM block, and the comment above it. */
MUST_USE bool role_file_pack(const struct credentials *credentials, struct buffer *contents,
                             struct error *err);
MUST_USE bool role_file_unpack(struct span contents, struct credentials *credentials,
                               struct error *err);
void role_file_comment(const struct credentials *credentials, char text[static ROLE_COMMENT_SIZE]);

/* For every role but a client, whose file is a key file. */
MUST_USE bool role_file_encode(const struct credentials *credentials, struct buffer *pem,
                               struct error *err);
MUST_USE bool role_file_decode(struct span pem, struct credentials *credentials, struct error *err);
MUST_USE bool role_file_load(const char *path, struct credentials *credentials, struct error *err);
