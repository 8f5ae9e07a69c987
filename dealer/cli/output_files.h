/*
 * The files that a command writes. They are prepared before it changes the cluster and published
 * after, and any that are left unpublished vanish. From the first on, a signal waits until the
 * command ends.
 */
#pragma once

#include "config/role_file.h"
#include "dealer/cli/flags.h"

/* `b` may be NULL. */
bool output_is_same_file(const char *a, const char *b);
/* Checks --out early. Even with --force it must not be an identity, or `source` if not NULL. */
MUST_USE bool output_check(const struct arguments *arguments, const char *source,
                           struct error *err);
/* The same for the file that another flag names. */
MUST_USE bool output_check_flag(const struct arguments *arguments, enum flag flag,
                                struct error *err);
MUST_USE bool output_prepare(const char *path, struct span contents, bool force, struct error *err);
MUST_USE bool output_prepare_role(const char *path, const struct credentials *credentials,
                                  bool force, struct error *err);
/* For `init`, which never advises --force, and with it keeps every old file aside. */
MUST_USE bool output_prepare_first_role(const char *path, const struct credentials *credentials,
                                        bool force, struct error *err);
/* What --force overwrites is kept aside if it could not be made again. */
MUST_USE bool output_publish(struct error *err);
void output_discard(void);

/*
 * These at once replace a file's first block of this label, or each with the contents `old`, with
 * `pem`. The rest of the file, its owner and its mode stay.
 */
MUST_USE bool output_rewrite(const char *path, const char *label, struct span pem,
                             struct error *err);
MUST_USE bool output_rewrite_block(const char *path, struct span old, struct span pem,
                                   struct error *err);

/* A line on standard error, after the program's name. */
void output_note(const char *format, ...) PRINTF_LIKE(1, 2);
