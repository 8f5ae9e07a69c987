#include "aux-daemon/store/disk.h"

#include "base/secret/heap.h"
#include "config/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK)

struct directory {
    int fd;
    int lock_fd;
};

static int fd_of(void *context)
{
    return ((struct directory *)context)->fd;
}

static int close_with(int fd, bool ok)
{
    int status = ok ? 0 : errno;
    (void)close(fd);
    return status;
}

static int list_names(void *context, struct buffer *names)
{
    int fd = openat(fd_of(context), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    DIR *directory = fdopendir(fd);
    if (directory == NULL)
        return close_with(fd, false);
    const struct dirent *file = NULL;
    struct heap *own = heap_enter(ORDINARY_HEAP); /* the list is long, and no secret */
    while ((errno = 0, file = readdir(directory)) != NULL) {
        if (file->d_name[0] != '.' && strlen(file->d_name) < FILE_NAME_SIZE)
            put_bytes(names, file->d_name, strlen(file->d_name) + 1);
    }
    int status = names->failed ? ENOMEM : errno;
    (void)heap_enter(own);
    (void)closedir(directory);
    return status;
}

static int read_file(void *context, const char *name, struct buffer *contents)
{
    struct error err;
    int fd = openat(fd_of(context), name, O_RDONLY | OPEN_FLAGS);
    if (fd < 0)
        return errno;
    /* An oversized file is read in part, and then fails its checksum like any damaged one. */
    int status = close_with(fd, file_read_descriptor(fd, name, contents, &err) ||
                                    err.code == ERROR_MALFORMED);
    return contents->failed ? ENOMEM : status;
}

static int create_file(void *context, const char *name, struct span contents)
{
    int fd = openat(fd_of(context), name, O_WRONLY | O_CREAT | O_TRUNC | OPEN_FLAGS, 0600);
    return fd < 0 ? errno : close_with(fd, file_write_all(fd, contents) && fsync(fd) == 0);
}

static int rename_file(void *context, const char *from, const char *to)
{
    return renameat(fd_of(context), from, fd_of(context), to) == 0 ? 0 : errno;
}

static int link_file(void *context, const char *name, const char *second)
{
    return linkat(fd_of(context), name, fd_of(context), second, 0) == 0 ? 0 : errno;
}

static bool write_zeros(int fd, off_t from, off_t to)
{
    static const uint8_t zeros[4096];
    while (from < to) {
        size_t len = to - from < (off_t)sizeof(zeros) ? (size_t)(to - from) : sizeof(zeros);
        ssize_t written = pwrite(fd, zeros, len, from);
        if (written == 0)
            errno = EIO;
        if (written <= 0 && errno != EINTR)
            return false;
        from += written > 0 ? written : 0;
    }
    return true;
}

/* A file with another name is someone's backup, and zeroing it would destroy that. */
static bool overwrite(int fd, off_t secret_at)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    if (status.st_nlink > 1 || status.st_size <= secret_at)
        return true;
    if (!write_zeros(fd, secret_at, status.st_size) || fdatasync(fd) != 0)
        return false;
    (void)write_zeros(fd, 0, secret_at);
    return true;
}

static int shred_file(void *context, const char *name, size_t secret_at)
{
    int fd = openat(fd_of(context), name, O_WRONLY | OPEN_FLAGS);
    if (fd < 0 && errno != ELOOP) /* a symbolic link has nothing to overwrite */
        return errno == ENOENT ? 0 : errno;
    int status = fd < 0 ? 0 : close_with(fd, overwrite(fd, (off_t)secret_at));
    if (status != 0)
        return status;
    return unlinkat(fd_of(context), name, 0) == 0 || errno == ENOENT ? 0 : errno;
}

static int sync_names(void *context)
{
    return fsync(fd_of(context)) == 0 ? 0 : errno;
}

static bool make_directories(const char *path)
{
    char prefix[PATH_MAX];
    if (snprintf(prefix, sizeof(prefix), "%s/", path) >= (int)sizeof(prefix)) {
        errno = ENAMETOOLONG;
        return false;
    }
    for (char *slash = strchr(prefix + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(prefix, F_OK) != 0 &&
            !((mkdir(prefix, 0700) == 0 || errno == EEXIST) && file_sync_parent(prefix)))
            return false;
        *slash = '/';
    }
    return true;
}

static bool open_and_lock(struct directory *directory, const char *path, struct error *err)
{
    if (make_directories(path))
        directory->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory->fd >= 0)
        directory->lock_fd = openat(directory->fd, "lock", O_RDWR | O_CREAT | OPEN_FLAGS, 0600);
    if (directory->lock_fd >= 0 && flock(directory->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return FAIL(err, ERROR_BUSY,
                    "state directory %s is in use by another hermes-auxd; stop that one, or give "
                    "each node its own --state-dir",
                    path);
    return FAIL(err, ERROR_FILE,
                "cannot use state directory %s: %s; choose a --state-dir that this user can write",
                path, strerror(errno));
}

bool disk_open(struct disk *disk, const char *path, struct error *err)
{
    struct directory *directory = malloc(sizeof(*directory));
    if (directory == NULL)
        return FAIL_MEMORY(err);
    *directory = (struct directory){.fd = -1, .lock_fd = -1};
    *disk = (struct disk){directory,   path,       list_names, read_file, create_file,
                          rename_file, shred_file, sync_names, link_file};
    if (open_and_lock(directory, path, err))
        return true;
    disk_close(disk);
    return false;
}

void disk_close(struct disk *disk)
{
    struct directory *directory = disk->context;
    if (directory != NULL && directory->lock_fd >= 0)
        (void)close(directory->lock_fd);
    if (directory != NULL && directory->fd >= 0)
        (void)close(directory->fd);
    free(directory);
    disk->context = NULL;
}
