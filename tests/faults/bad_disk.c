/*
 * An LD_PRELOAD shim that breaks a program's disk. HERMES_FAULT_DISK names a file whose first byte
 * is the fault. The file is mapped, so a test can break and mend the disk of a running process.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum fault {
    FAULT_FULL = 'w',
    FAULT_FSYNC = 's',
    FAULT_DIRECTORY_FSYNC = 'd',
    FAULT_OVERWRITE = 'o',     /* zeros cannot be written */
    FAULT_OVERWRITE_SYNC = 'z' /* they reach only the cache */
};

/* A disk fills in the middle of a file, so that there is a half-written one to clean up. */
#define ROOM_PER_FILE 16

static const volatile char *fault;
static ssize_t (*real_write)(int, const void *, size_t);
static ssize_t (*real_pwrite)(int, const void *, size_t, off64_t);
static int (*real_fsync)(int);
static int (*real_fdatasync)(int);

__attribute__((constructor)) static void set_up(void)
{
    *(void **)&real_write = dlsym(RTLD_NEXT, "write");
    *(void **)&real_fsync = dlsym(RTLD_NEXT, "fsync");
    *(void **)&real_pwrite = dlsym(RTLD_NEXT, "pwrite64");
    *(void **)&real_fdatasync = dlsym(RTLD_NEXT, "fdatasync");
    const char *path = getenv("HERMES_FAULT_DISK");
    int fd = path != NULL ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        abort();
    fault = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    if (fault == MAP_FAILED)
        abort();
    (void)close(fd);
}

/* The tests send standard output and error to files, and those must keep working. */
static bool is_on_disk(int fd, struct stat *status)
{
    return fd > STDERR_FILENO && fstat(fd, status) == 0 && S_ISREG(status->st_mode);
}

static bool refuses_zeros(int fd, const char *data, size_t len)
{
    struct stat status;
    if (*fault != FAULT_OVERWRITE || len == 0 || data[0] != 0 || !is_on_disk(fd, &status) ||
        status.st_size == 0)
        return false;
    errno = EIO;
    return true;
}

ssize_t pwrite64(int fd, const void *data, size_t len, off64_t at)
{
    return refuses_zeros(fd, data, len) ? -1 : real_pwrite(fd, data, len, at);
}

#if !defined(_FILE_OFFSET_BITS) || _FILE_OFFSET_BITS != 64
ssize_t pwrite(int fd, const void *data, size_t len, off_t at)
{
    return pwrite64(fd, data, len, at);
}
#endif

int fdatasync(int fd)
{
    if (*fault != FAULT_OVERWRITE_SYNC)
        return real_fdatasync(fd);
    errno = EIO;
    return -1;
}

ssize_t write(int fd, const void *data, size_t len)
{
    struct stat status;
    if (refuses_zeros(fd, data, len))
        return -1;
    if (*fault != FAULT_FULL || !is_on_disk(fd, &status))
        return real_write(fd, data, len);
    if (status.st_size >= ROOM_PER_FILE) {
        errno = ENOSPC;
        return -1;
    }
    size_t room = (size_t)(ROOM_PER_FILE - status.st_size);
    return real_write(fd, data, len < room ? len : room);
}

int fsync(int fd)
{
    struct stat status;
    if (*fault != FAULT_FSYNC && (*fault != FAULT_DIRECTORY_FSYNC || is_on_disk(fd, &status)))
        return real_fsync(fd);
    errno = EIO;
    return -1;
}
