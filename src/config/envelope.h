/*
 * What every stored file is wrapped in: "HERMES", its kind, its format number, the contents and a
 * checksum. The envelope itself never changes, so a damaged file and a newer one can be told apart.
 */
#pragma once

#include "base/reader.h"

/* These numbers are stored. Only append. */
enum file_kind {
    FILE_ROLE = 1,
    FILE_KEY = 2,
    FILE_STATE_OWNER = 3,
    FILE_STATE_ENTRY = 4,
    FILE_STATE_SHARE = 5,
    FILE_STATE_ADOPTED = 6,
    FILE_STATE_POLICIES = 7,
    FILE_STATE_MANIFEST = 8,
    FILE_STATE_LINK_KEYS = 9,
    FILE_STATE_SEALED = 10,
    FILE_DESCRIPTION = 11,
    FILE_PROPOSAL = 12,
    FILE_BACKUP = 13,
    FILE_ENCRYPTED_ROLE = 14,
    FILE_STATE_ROSTER_NOTES = 15,
};

/* Start with an empty buffer, and write the contents between these two calls. */
void envelope_begin(struct buffer *out, enum file_kind kind);
/* Files keep format 1 until they need more, so that older programs can read them. */
void envelope_begin_as(struct buffer *out, enum file_kind kind, unsigned format);
MUST_USE bool envelope_end(struct buffer *out, struct error *err);
/* Fails with ERROR_MALFORMED for damage and ERROR_VERSION for a newer format. */
MUST_USE bool envelope_open(struct span file, enum file_kind kind, struct reader *contents,
                            struct error *err);
/* Of a file that has been opened. */
unsigned envelope_format(struct span file);
