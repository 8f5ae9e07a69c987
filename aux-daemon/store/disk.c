#include "aux-daemon/store/disk.h"

#include "aux-daemon/log.h"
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
    const char *path;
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

static bool read_contents(int fd, size_t size, struct buffer *contents)
{
    size_t start = contents->len;
    size_t done = 0;
    uint8_t *room = size > 0 ? buffer_extend(contents, size) : NULL;
    ssize_t got = 1;
    while (room != NULL && got > 0 && done < size) {
        got = TEMP_FAILURE_RETRY(read(fd, room + done, size - done));
        done += got > 0 ? (size_t)got : 0;
    }
    if (room != NULL)
        buffer_truncate(contents, start + done);
    return got >= 0;
}

/* It looks before it opens, since opening a FIFO or a device has effects. */
static int read_file(void *context, const char *name, size_t limit, struct buffer *contents)
{
    struct stat file;
    if (fstatat(fd_of(context), name, &file, AT_SYMLINK_NOFOLLOW) != 0)
        return errno;
    if (!S_ISREG(file.st_mode))
        return ENODEV;
    if (file.st_size > (off_t)limit)
        return EFBIG;
    int fd = openat(fd_of(context), name, O_RDONLY | OPEN_FLAGS);
    if (fd < 0)
        return errno;
    int status = close_with(fd, read_contents(fd, (size_t)file.st_size, contents));
    return contents->failed ? ENOMEM : status;
}

static int create_file(void *context, const char *name, struct span contents)
{
    int fd = openat(fd_of(context), name, O_WRONLY | O_CREAT | O_TRUNC | OPEN_FLAGS, 0600);
    return fd < 0 ? errno : close_with(fd, file_write_all(fd, contents) && fsync(fd) == 0);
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
    /* The node wrote nothing beyond this, and zeroing a huge sparse file would fill the disk. */
    off_t end = status.st_size < (off_t)FILE_MAX ? status.st_size : (off_t)FILE_MAX;
    if (status.st_nlink > 1 || end <= secret_at)
        return true;
    if (!write_zeros(fd, secret_at, end) || fdatasync(fd) != 0)
        return false;
    (void)write_zeros(fd, 0, secret_at);
    return true;
}

/* Under its own name it would fail every later write. */
static int leave_to_operator(const struct directory *directory, const char *name,
                             const struct stat *file)
{
    char aside[FILE_NAME_SIZE];
    (void)snprintf(aside, sizeof(aside), DISK_FOREIGN "%ju", (uintmax_t)file->st_ino);
    if (renameat(directory->fd, name, directory->fd, aside) != 0)
        return errno;
    log_line(LOG_LEVEL_WARNING, "%s/%s cannot be erased, and is kept as %s; remove it",
             directory->path, name, aside);
    return 0;
}

static int remove_name(void *context, const char *name)
{
    return unlinkat(fd_of(context), name, 0) == 0 || errno == ENOENT ? 0 : errno;
}

static int shred_file(void *context, const char *name, size_t secret_at)
{
    struct stat file;
    if (fstatat(fd_of(context), name, &file, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? 0 : errno;
    if (S_ISDIR(file.st_mode))
        return unlinkat(fd_of(context), name, AT_REMOVEDIR) == 0
                   ? 0
                   : leave_to_operator(context, name, &file);
    if (!S_ISREG(file.st_mode))
        return remove_name(context, name); /* there is nothing to overwrite */
    int fd = openat(fd_of(context), name, O_WRONLY | OPEN_FLAGS);
    int status = fd < 0 ? errno : close_with(fd, overwrite(fd, (off_t)secret_at));
    return status == 0 ? remove_name(context, name) : status;
}

/* A file cannot replace a directory, nor a directory anything but an empty one. */
static int rename_file(void *context, const char *from, const char *to)
{
    if (renameat(fd_of(context), from, fd_of(context), to) == 0)
        return 0;
    if (errno != EISDIR && errno != ENOTDIR && errno != ENOTEMPTY && errno != EEXIST)
        return errno;
    int status = shred_file(context, to, 0);
    return status != 0 || renameat(fd_of(context), from, fd_of(context), to) == 0 ? status : errno;
}

static int check_writable(void *context)
{
    return faccessat(fd_of(context), ".", W_OK, AT_EACCESS) == 0 ? 0 : errno;
}

static int sync_names(void *context)
{
    /* A filesystem that is never writable, such as squashfs, has no fsync. */
    int status = fsync(fd_of(context)) == 0 ? 0 : errno;
    return status == EINVAL && check_writable(context) == EROFS ? EROFS : status;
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

static int lock_file(struct directory *directory)
{
    directory->lock_fd = openat(directory->fd, "lock", O_RDWR | O_CREAT | OPEN_FLAGS, 0600);
    if (directory->lock_fd < 0)
        directory->lock_fd = openat(directory->fd, "lock", O_RDONLY | OPEN_FLAGS);
    return directory->lock_fd >= 0 && flock(directory->lock_fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
}

/*
 * Either lock will do. The directory's needs no write and no file. The file's is the one that
 * version 0.1.0 takes, and the one that works over NFS.
 */
static int lock(struct directory *directory)
{
    int whole = flock(directory->fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    if (whole == EWOULDBLOCK)
        return whole;
    int file = lock_file(directory);
    if (file == 0 || file == EWOULDBLOCK || (whole != 0 && check_writable(directory) == 0))
        return file;
    log_line(LOG_LEVEL_WARNING, "cannot lock %s/lock: %s; %s", directory->path, strerror(file),
             whole == 0 ? "the directory itself is locked" : "start no second node there");
    return 0;
}

static bool open_and_lock(struct directory *directory, const char *path, struct error *err)
{
    if (make_directories(path))
        directory->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int status = directory->fd >= 0 ? lock(directory) : errno;
    if (status == 0)
        return true;
    if (status == EWOULDBLOCK)
        return FAIL(err, ERROR_BUSY,
                    "state directory %s is in use by another hermes-auxd; stop that one, or give "
                    "each node its own --state-dir",
                    path);
    return FAIL(err, ERROR_FILE,
                "cannot use state directory %s: %s; choose a --state-dir that this user can write",
                path, strerror(status));
}

bool disk_open(struct disk *disk, const char *path, struct error *err)
{
    struct directory *directory = malloc(sizeof(*directory));
    if (directory == NULL)
        return FAIL_MEMORY(err);
    *directory = (struct directory){.fd = -1, .lock_fd = -1, .path = path};
    *disk = (struct disk){directory,   path,       list_names, read_file, create_file,
                          rename_file, shred_file, sync_names, link_file, check_writable};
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
