/* For --ensure: whether a command's output files are there already. Nothing here writes. */
#pragma once

#include "dealer/cli/identity_file.h"

/* output_check, unless --ensure may find that nothing has to be written. */
MUST_USE bool ensure_output_check(const struct arguments *arguments, const char *source,
                                  struct error *err);
/* True with --ensure if anything has this name. */
bool ensure_finds(const struct arguments *arguments, const char *path);
/* True with --ensure if the path leads to a regular file. Reading any other kind could block. */
bool ensure_finds_file(const struct arguments *arguments, const char *path);
/* True with --ensure if the file has exactly these contents. */
bool ensure_contents(const struct arguments *arguments, const char *path, struct span contents);
/*
 * Loads the file, with the passphrase of --passout. Fails unless it has this role in this cluster,
 * and is encrypted if that flag asks for it. Free `found` even after a failure.
 */
MUST_USE bool ensure_role_file(const struct arguments *arguments, const char *path, enum role role,
                               const struct id *cluster, struct credentials *found,
                               struct error *err);
/* The same with the next of these passphrases. */
MUST_USE bool ensure_role_file_with(const struct arguments *arguments, const char *path,
                                    struct passins *passins, enum role role,
                                    const struct id *cluster, struct credentials *found,
                                    struct error *err);
/* ensure_role_file for --out, which must also have this pin. */
MUST_USE bool ensure_identity(const struct arguments *arguments, enum role role,
                              const struct id *cluster, const struct id *pin, struct error *err);
/* Fails unless the directory of --out has admin.pem of a cluster of exactly these nodes, and no
 * wrong file for cron or a node. */
MUST_USE bool ensure_cluster_files(const struct arguments *arguments, const struct roster *asked,
                                   struct credentials *admin, struct error *err);
