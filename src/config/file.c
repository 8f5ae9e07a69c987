#include "config/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_STEP 16384
#define SMALL_KIND "key or role file"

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
            return FAIL(err, ERROR_FILE, "cannot read %s: %s; check the path", name,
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
        return FAIL(err, ERROR_FILE, "cannot open %s: %s; check the path and its permissions", path,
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

static bool take_owner_and_mode(int fd, const char *path, const struct stat *model,
                                struct error *err)
{
    return (fchown(fd, model->st_uid, model->st_gid) == 0 &&
            fchmod(fd, model->st_mode & ACCESSPERMS) == 0) ||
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
    return prepare(file, target, contents, true, &before, err);
}

/* Some network filesystems lack RENAME_NOREPLACE, and FAT lacks links. */
static bool rename_exclusive(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    return errno == EINVAL && link(from, to) == 0 && unlink(from) == 0;
}

bool new_file_publish(struct new_file *file, struct error *err)
{
    if (file->overwrite ? rename(file->temporary, file->path) != 0
                        : !rename_exclusive(file->temporary, file->path))
        return fail_to_write(file->path, errno, err);
    file->temporary[0] = '\0';
    return true;
}

void new_file_discard(struct new_file *file)
{
    if (file->temporary[0] != '\0')
        (void)unlink(file->temporary);
    file->temporary[0] = '\0';
}
