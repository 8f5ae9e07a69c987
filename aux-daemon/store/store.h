/*
 * The state directory. Every share has a file of its own, because a database would keep old pages
 * and old shares must go. docs/formats.md describes the files.
 */
#pragma once

#include "aux-daemon/store/disk.h"
#include "node/node.h"

#define STORE_OWNER "owner"
#define STORE_ENTRY "entry-"
#define STORE_SHARE "share-"
#define STORE_ADOPTED "adopted-"
#define STORE_POLICIES "policies"
#define STORE_MANIFEST "manifest-"
#define STORE_LINK_KEYS "link-keys"
#define STORE_UNFINISHED "unfinished"
/* Before the name of a file that was set aside. */
#define STORE_DAMAGED "damaged-"
/* Before the name of an old epoch's share, which the node lists until it is overwritten. */
#define STORE_ERASING "erasing-"
/* Before the name of any other file that is still to be overwritten. */
#define STORE_DISCARDED "discarded-"
/* What envelope_begin writes. */
#define STORE_HEADER_LEN 8

struct store {
    struct disk *disk;
    void (*warn)(void *context, enum log_level level, const char *line);
    void *warn_context;
    struct id cluster; /* with `index`, the directory's owner */
    unsigned index;
    bool has_damaged_files;
    bool has_unfinished_file;         /* that could not be shredded */
    bool has_discarded_files;         /* likewise */
    char stray_share[FILE_NAME_SIZE]; /* a failed write may have left it; empty if there is none */
};

struct node_storage store_as_storage(struct store *store);
/*
 * Claims the directory for this node and hands it everything stored. Damaged files are set aside.
 * A newer format, or another node's directory, is refused with nothing changed.
 */
MUST_USE bool store_load(struct store *store, const struct credentials *credentials,
                         struct node *node, struct error *err);

/* The rest is shared by store.c and load.c only. */
MUST_USE bool store_write(struct store *store, const char *name, struct buffer *file,
                          struct error *err);
MUST_USE bool store_write_owner(struct store *store, unsigned format, struct error *err);
MUST_USE bool store_check(const struct store *store, int status, const char *action,
                          struct error *err);
/* Puts the prefix before the file's name. These two return 0 or an errno value. */
int store_set_aside(const struct store *store, const char *name, const char *prefix);
/* Shreds every file that was meant to go and that the node does not list. */
int store_shred_leftovers(struct store *store);
/* Steps through the result of disk.list. */
const char *store_next_name(const struct buffer *names, const char *previous, const char *prefix);
