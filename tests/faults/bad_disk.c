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
    FAULT_DIRECTORY_FSYNC = 'd'
};

/* A disk fills in the middle of a file, so that there is a half-written one to clean up. */
#define ROOM_PER_FILE 16

static const volatile char *fault;
static ssize_t (*real_write)(int, const void *, size_t);
static int (*real_fsync)(int);

__attribute__((constructor)) static void set_up(void)
{
    *(void **)&real_write = dlsym(RTLD_NEXT, "write");
    *(void **)&real_fsync = dlsym(RTLD_NEXT, "fsync");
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

ssize_t write(int fd, const void *data, size_t len)
{
    struct stat status;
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
