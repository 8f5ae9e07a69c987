/*
 * The file that a server loads in place of its private key: PKCS#8 with a private OID. It holds a
 * client's credentials and the public key, and no share.
 */
#pragma once

#include "config/key_entry.h"
#include "config/role_file.h"

/* Under a UUID arc, which needs no registration. */
#define KEY_FILE_OID_ARC "2.25.307837089033531207346010989711404863258"
#define KEY_FILE_OID_RSA KEY_FILE_OID_ARC ".1"
#define KEY_FILE_OID_EC KEY_FILE_OID_ARC ".2"
#define KEY_FILE_OID_RSA_PSS KEY_FILE_OID_ARC ".3"
#define KEY_FILE_OID_ED25519 KEY_FILE_OID_ARC ".4"

#define KEY_FILE_LABEL "PRIVATE KEY"
#define KNOWN_ADDRESSES_SIZE 288

/* Which of the OIDs the file has: OpenSSL picks a decoder and a key type by it. */
enum key_file_type {
    KEY_FILE_FOREIGN = 0,
    KEY_FILE_RSA = 1,
    KEY_FILE_EC = 2,
    KEY_FILE_RSA_PSS = 3,
    KEY_FILE_ED25519 = 4,
};

/* Starts as {0}. It owns `entry`, and `key` points into that. */
struct key_file {
    enum key_file_type type;
    struct credentials credentials;
    struct entry *entry;
    struct key_entry key; /* the mode and threshold may have changed since it was written */
    char client_name[NAME_SIZE];
    unsigned rights;
    struct id rejection_secret; /* zero without the decrypt right */
    /* What each node's host name resolved to, separated by spaces, for use inside a chroot. */
    char known_addresses[NODE_SLOTS][KNOWN_ADDRESSES_SIZE];
};

/* Sets `type` from `key`. Fails if `rights` has one that such a key cannot use. */
MUST_USE bool key_file_choose_type(struct key_file *file, struct error *err);
MUST_USE bool key_file_encode(const struct key_file *file, struct buffer *pem, struct error *err);
/* The OID follows two SEQUENCE headers and a version, so it ends within this many bytes. */
#define KEY_FILE_HEAD_LEN 48
/* Looks only at the OID, so a damaged key file still has its type. */
enum key_file_type key_file_type_of(struct span der);
MUST_USE bool key_file_decode(struct span der, struct key_file *file, struct error *err);
/* Takes PEM, among other blocks too, or DER. */
MUST_USE bool key_file_load(const char *path, struct key_file *file, struct error *err);
void key_file_free(struct key_file *file);
