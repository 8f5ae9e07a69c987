/* The files from which the module makes a token. It passes over bad ones in silence. */
#pragma once

#include "config/key_directory.h"
#include "config/key_entry.h"

/* The entry that is this file, or a link to it. NULL if there is none. */
const struct listed_key *token_files_find(const struct key_directory *directory, const char *path);
/* Prints what it finds. */
MUST_USE bool token_files_check(const struct key_directory *directory,
                                const struct listed_key *listed, const struct key_entry *key,
                                struct error *err);
