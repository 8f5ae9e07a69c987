/* The few things that the store asks of a directory. The simulator has its own. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define FILE_NAME_SIZE 160
/* Before the name of a directory that the node could not remove. */
#define DISK_FOREIGN "foreign-"

/* Each returns 0 or an errno value. Nothing is durable until it has been synced. */
struct disk {
    void *context;
    const char *path; /* for messages */
    /* Appends every file's name and a zero byte. */
    int (*list)(void *context, struct buffer *names);
    /* EFBIG if it has more than `limit` bytes, and ENODEV if it is not a regular file. */
    int (*read)(void *context, const char *name, size_t limit, struct buffer *contents);
    /* Makes a new file and syncs its contents, but not its name. */
    int (*create)(void *context, const char *name, struct span contents);
    int (*rename)(void *context, const char *from, const char *to);
    /*
     * Zeroes the file from byte `secret_at` on, syncs that, and only then removes the name. So
     * after a failure the name and the bytes before `secret_at` are still there. A missing file is
     * no error. A directory with contents is renamed and left alone.
     */
    int (*shred)(void *context, const char *name, size_t secret_at);
    int (*sync_names)(void *context);
    /* Gives the file a second name, which must be free. */
    int (*link)(void *context, const char *name, const char *second);
    /* Optional. Whether its mount and its permissions allow writes. It writes nothing. */
    int (*check_writable)(void *context);
};

/* Creates the directory if it is missing, and locks it against other daemons. It may be read-only.
 */
MUST_USE bool disk_open(struct disk *disk, const char *path, struct error *err);
void disk_close(struct disk *disk);
