#include "config/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define READ_STEP 16384
#define ACL_ATTRIBUTE "system.posix_acl_access"
#define SMALL_KIND "key or role file"

enum error_code file_error_code(int cause)
{
    switch (cause) {
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case EACCES:
    case EPERM:
        return ERROR_FILE;
    default:
        return ERROR_INTERNAL;
    }
}

static bool read_up_to(int fd, const char *name, size_t limit, const char *kind, struct buffer *out,
                       struct error *err)
{
    for (;;) {
        size_t had = out->len;
        uint8_t *room = buffer_extend(out, READ_STEP);
        if (room == NULL)
            return FAIL_MEMORY(err);
        ssize_t got = read(fd, room, READ_STEP);
        int cause = errno;
        buffer_truncate(out, had + (got > 0 ? (size_t)got : 0));
        if (got == 0)
            return true;
        if (got < 0 && cause != EINTR)
            return FAIL(err, file_error_code(cause), "cannot read %s: %s; check the path", name,
                        strerror(cause));
        if (out->len > limit)
            return FAIL(err, ERROR_MALFORMED,
                        "%s is larger than %zu MiB, so it is no %s; check the path", name,
                        limit >> 20, kind);
    }
}

bool file_read_descriptor(int fd, const char *name, struct buffer *out, struct error *err)
{
    return read_up_to(fd, name, FILE_MAX, SMALL_KIND, out, err);
}

bool file_read(const char *path, struct buffer *out, struct error *err)
{
    return file_read_up_to(path, FILE_MAX, SMALL_KIND, out, err);
}

bool file_read_up_to(const char *path, size_t limit, const char *kind, struct buffer *out,
                     struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return FAIL(err, file_error_code(errno),
                    "cannot open %s: %s; check the path and its permissions", path,
                    strerror(errno));
    bool ok = read_up_to(fd, path, limit, kind, out, err);
    (void)close(fd);
    return ok;
}

bool file_is_exposed(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_mode & (status.st_uid == geteuid() ? S_IRGRP | S_IROTH : S_IROTH)) != 0;
}

bool file_write_all(int fd, struct span bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t written = write(fd, bytes.data + done, bytes.len - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool file_sync_parent(const char *path)
{
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof(copy), "%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool ok = fsync(fd) == 0;
    int cause = errno;
    (void)close(fd);
    errno = cause;
    return ok;
}

static bool fail_to_write(const char *path, int cause, struct error *err)
{
    const char *cure = "check the directory and its permissions";
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        cure = "free some space, or choose another directory";
    else if (cause == EEXIST)
        cure = "choose another name, or pass --force to overwrite it";
    return FAIL(err, ERROR_FILE, "cannot write %s: %s; %s", path, strerror(cause), cure);
}

bool new_file_check(const char *path, bool overwrite, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || fail_to_write(path, errno, err);
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return FAIL(err, ERROR_FILE, "%s is not a regular file; name the file to write", path);
    return overwrite ||
           FAIL(err, ERROR_FILE,
                "%s already exists; choose another name, or pass --force to overwrite it", path);
}

static bool copy_attribute(int fd, const char *path, const char *name)
{
    static char value[XATTR_SIZE_MAX];
    ssize_t len = getxattr(path, name, value, sizeof(value));
    return len >= 0 && fsetxattr(fd, name, value, (size_t)len, 0) == 0;
}

/* Only the ACL must be copied: a security label may be for the system alone to set. */
static bool copy_attributes(int fd, const char *path)
{
    static char names[XATTR_LIST_MAX];
    ssize_t len = listxattr(path, names, sizeof(names));
    (void)fremovexattr(fd, ACL_ATTRIBUTE); /* the directory's default */
    for (const char *name = names; name - names < len; name += strlen(name) + 1) {
        bool covers_contents =
            strcmp(name, "security.ima") == 0 || strcmp(name, "security.evm") == 0;
        if (!covers_contents && !copy_attribute(fd, path, name) && strcmp(name, ACL_ATTRIBUTE) == 0)
            return false;
    }
    return true;
}

static bool take_owner_and_mode(int fd, const char *path, const struct stat *model,
                                struct error *err)
{
    return (fchown(fd, model->st_uid, model->st_gid) == 0 && copy_attributes(fd, path) &&
            fchmod(fd, model->st_mode & ALLPERMS) == 0) ||
           FAIL(err, ERROR_FILE,
                "cannot rewrite %s with the same owner and mode: %s; run this as its owner", path,
                strerror(errno));
}

/* `model` may be NULL. */
static bool prepare(struct new_file *file, const char *path, struct span contents, bool overwrite,
                    const struct stat *model, struct error *err)
{
    char temporary[PATH_MAX];
    if (!new_file_check(path, overwrite, err))
        return false;
    if (snprintf(temporary, sizeof(temporary), "%s.XXXXXX", path) >= (int)sizeof(temporary))
        return fail_to_write(path, ENAMETOOLONG, err);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return fail_to_write(path, errno, err);
    (void)snprintf(file->path, sizeof(file->path), "%s", path);
    memcpy(file->temporary, temporary, sizeof(temporary));
    file->overwrite = overwrite;
    file->is_in_place = false;

    bool ok = (model == NULL || take_owner_and_mode(fd, path, model, err)) &&
              ((file_write_all(fd, contents) && fsync(fd) == 0) || fail_to_write(path, errno, err));
    (void)close(fd);
    if (!ok)
        new_file_discard(file);
    return ok;
}

bool new_file_prepare(struct new_file *file, const char *path, struct span contents, bool overwrite,
                      struct error *err)
{
    return prepare(file, path, contents, overwrite, NULL, err);
}

bool new_file_prepare_in_place(struct new_file *file, const char *path, struct span contents,
                               struct error *err)
{
    char target[PATH_MAX];
    struct stat before;
    if (realpath(path, target) == NULL || stat(target, &before) != 0)
        return fail_to_write(path, errno, err);
    file->is_in_place = prepare(file, target, contents, true, &before, err);
    return file->is_in_place;
}

bool new_file_inherit(const struct new_file *file)
{
    struct stat model;
    struct error ignored;
    int fd = open(file->temporary, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return false;
    bool ok = stat(file->path, &model) == 0;
    if (ok && (model.st_mode & S_IRWXO) != 0)
        ok = fchown(fd, model.st_uid, model.st_gid) == 0;
    else if (ok)
        ok = take_owner_and_mode(fd, file->path, &model, &ignored);
    (void)close(fd);
    return ok;
}

/* Some network filesystems lack RENAME_NOREPLACE, and FAT lacks links. */
static bool rename_exclusive(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    return errno == EINVAL && link(from, to) == 0 && unlink(from) == 0;
}

bool file_keep_aside(const char *path, char aside[static PATH_MAX], struct error *err)
{
    for (unsigned number = 1;; number++) {
        if (snprintf(aside, PATH_MAX, "%s.old-%u", path, number) >= PATH_MAX)
            return fail_to_write(path, ENAMETOOLONG, err);
        if (link(path, aside) == 0 || (errno != EEXIST && rename_exclusive(path, aside)))
            return true;
        if (errno != EEXIST)
            return fail_to_write(aside, errno, err);
    }
}

/*
 * For a file that has other names, or is mounted by itself. This is not atomic, so the room is
 * reserved first, and the temporary file stays until the end.
 */
static bool write_through(struct new_file *file, struct error *err)
{
    struct buffer contents = {0};
    int fd = open(file->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return fail_to_write(file->path, errno, err);
    bool ok = file_read_up_to(file->temporary, SIZE_MAX, "file", &contents, err) &&
              (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)contents.len) == 0 ||
               errno == EOPNOTSUPP || fail_to_write(file->path, errno, err));
    if (ok && !(file_write_all(fd, buffer_span(&contents)) &&
                ftruncate(fd, (off_t)contents.len) == 0 && fsync(fd) == 0)) {
        ok = FAIL(err, ERROR_FILE, "cannot write all of %s: %s; copy %s over it", file->path,
                  strerror(errno), file->temporary);
        file->temporary[0] = '\0';
    }
    (void)close(fd);
    buffer_free(&contents);
    new_file_discard(file);
    return ok;
}

bool new_file_publish(struct new_file *file, struct error *err)
{
    struct stat status;
    if (file->is_in_place && stat(file->path, &status) == 0 && status.st_nlink > 1)
        return write_through(file, err);
    if (file->overwrite ? rename(file->temporary, file->path) != 0
                        : !rename_exclusive(file->temporary, file->path))
        return file->is_in_place && errno == EBUSY ? write_through(file, err)
                                                   : fail_to_write(file->path, errno, err);
    file->temporary[0] = '\0';
    return true;
}

void new_file_discard(struct new_file *file)
{
    if (file->temporary[0] != '\0')
        (void)unlink(file->temporary);
    file->temporary[0] = '\0';
}
