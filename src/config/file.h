/* Reading and writing files that hold secrets. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <limits.h>

#define FILE_MAX ((size_t)1 << 20)

/* ERROR_FILE if an errno means a missing or forbidden file, ERROR_INTERNAL if the system failed. */
enum error_code file_error_code(int cause);
/* These refuse more than FILE_MAX bytes. `name` is for messages. */
MUST_USE bool file_read(const char *path, struct buffer *out, struct error *err);
MUST_USE bool file_read_descriptor(int fd, const char *name, struct buffer *out, struct error *err);
/* For other files than keys and roles. `kind` is for the message: "proposal". */
MUST_USE bool file_read_up_to(const char *path, size_t limit, const char *kind, struct buffer *out,
                              struct error *err);
/* Whether other users can read it. The group counts only if this user owns the file. */
bool file_is_exposed(const char *path);
#define FILE_EXPOSED_WARNING "other users can read %s, which holds a private key; chmod 600 it"
/* Sets errno on failure. */
MUST_USE bool file_write_all(int fd, struct span bytes);
/* Makes the name of a new file or directory durable. Sets errno on failure. */
MUST_USE bool file_sync_parent(const char *path);
/* Gives a file that is about to be overwritten the first free name of the form PATH.old-N. */
MUST_USE bool file_keep_aside(const char *path, char aside[static PATH_MAX], struct error *err);

/*
 * A file that is complete on disk but not yet under its name. Preparing it first lets a command
 * find a full disk or a taken name before it changes the cluster. Starts as {0}.
 */
struct new_file {
    char path[PATH_MAX];
    char temporary[PATH_MAX];
    bool overwrite;
    bool is_in_place;
};

/* Refuses a path that exists, unless it is a file and `overwrite` is set. */
MUST_USE bool new_file_check(const char *path, bool overwrite, struct error *err);
/* The mode is 0600. */
MUST_USE bool new_file_prepare(struct new_file *file, const char *path, struct span contents,
                               bool overwrite, struct error *err);
/* To replace a file, or the one that a link leads to, with the same owner, mode, ACL and names. */
MUST_USE bool new_file_prepare_in_place(struct new_file *file, const char *path,
                                        struct span contents, struct error *err);
/*
 * Gives a prepared file the owner and group of the one that it will overwrite, and its mode and ACL
 * unless those let everybody in.
 */
MUST_USE bool new_file_inherit(const struct new_file *file);
/* Gives it its name, which only file_sync_parent makes durable. */
MUST_USE bool new_file_publish(struct new_file *file, struct error *err);
/* Does nothing after new_file_publish. */
void new_file_discard(struct new_file *file);
