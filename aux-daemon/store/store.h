/*
 * The state directory. Every share has a file of its own, because a database would keep old pages
 * and old shares must go. docs/formats.md describes the files.
 */
#pragma once

#include "aux-daemon/store/disk.h"
#include "aux-daemon/store/state_key.h"
#include "node/node.h"

#define STORE_OWNER "owner"
#define STORE_ENTRY "entry-"
#define STORE_SHARE "share-"
#define STORE_ADOPTED "adopted-"
#define STORE_POLICIES "policies"
#define STORE_MANIFEST "manifest-"
#define STORE_LINK_KEYS "link-keys"
#define STORE_ROSTER_NOTES "roster-notes"
#define STORE_UNFINISHED "unfinished"
/* Before the name of a file that was set aside. */
#define STORE_DAMAGED "damaged-"
/* Before the name of an old epoch's share, which the node lists until it is overwritten. */
#define STORE_ERASING "erasing-"
/* Before the name of any other file that is still to be overwritten. */
#define STORE_DISCARDED "discarded-"
/* What envelope_begin writes. */
#define STORE_HEADER_LEN 8
/* Well above any share or link keys, and little enough for the secret heap. */
#define STORE_SECRET_MAX 65536

struct store {
    struct disk *disk;
    void (*warn)(void *context, enum log_level level, const char *line);
    void *warn_context;
    const struct node *node; /* from store_load on */
    struct state_keys keys;
    struct id cluster; /* with `index`, the directory's owner */
    unsigned index;
    unsigned owner_format;     /* on disk; 0 if the directory has no owner */
    struct id owner_key_check; /* on disk; zero if it is not sealed */
    struct buffer damaged;     /* names that are still to be set aside */
    struct buffer deleted;     /* names that are still to be discarded */
    bool has_policies;
    bool has_damaged_files;
    bool has_unfinished_file;         /* that could not be shredded */
    bool has_discarded_files;         /* likewise */
    char stray_share[FILE_NAME_SIZE]; /* a failed write may have left it; empty if there is none */
};

struct node_storage store_as_storage(struct store *store);
/*
 * Claims the directory for this node and hands it everything stored. Damaged files are set aside.
 * A newer format, another node's directory, a missing or wrong state key, and damaged policies or
 * link keys are refused with nothing changed. Then it seals or unseals the files, as `keys` asks.
 * In a read-only directory, what is to be set aside or erased waits for the first write.
 */
MUST_USE bool store_load(struct store *store, const struct credentials *credentials,
                         struct node *node, struct error *err);
void store_free(struct store *store);

/* The rest is for the files of this folder only. */
/* Fails with ERROR_MALFORMED if the fault is that file's alone. */
MUST_USE bool store_check_read(const struct store *store, int status, struct error *err);
void store_warn(const struct store *store, const char *format, ...) PRINTF_LIKE(2, 3);
/* Renames the files in `damaged` and `deleted`. It returns 0 or an errno value. */
int store_set_aside_pending(struct store *store);
MUST_USE bool store_write_bytes(struct store *store, const char *name, struct span bytes,
                                struct error *err);
/* Ends the envelope, writes it and frees it. */
MUST_USE bool store_write(struct store *store, const char *name, struct buffer *file,
                          struct error *err);
/* The same, but sealed if there is a state key. */
MUST_USE bool store_write_secret(struct store *store, const char *name, struct buffer *file,
                                 struct error *err);
MUST_USE bool store_check_owner(struct store *store, const struct roster *roster,
                                struct error *err);
/* Writes `owner`, unless it is up to date. */
MUST_USE bool store_save_owner(struct store *store, struct error *err);
/* Rewrites these files under the current key, or in clear, and leaves the old ones discarded. */
MUST_USE bool store_convert(struct store *store, const struct buffer *names, struct error *err);
MUST_USE bool store_check(const struct store *store, int status, const char *action,
                          struct error *err);
/* Puts the prefix before the file's name. These two return 0 or an errno value. */
int store_set_aside(const struct store *store, const char *name, const char *prefix);
/* Shreds every file that was meant to go and that the node does not list. */
int store_shred_leftovers(struct store *store);
/* Steps through the result of disk.list. */
const char *store_next_name(const struct buffer *names, const char *previous, const char *prefix);
