/* The sandbox's Landlock rules. */
#include "aux-daemon/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What later versions of Landlock added, since the headers may be older than the kernel. */
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)
#define ACCESS_IOCTL_DEVICE (1ULL << 15)
#define ACCESS_BIND_TCP (1ULL << 0)
#define SCOPE_SIGNAL (1ULL << 1)

#define READ LANDLOCK_ACCESS_FS_READ_FILE
#define APPEND LANDLOCK_ACCESS_FS_WRITE_FILE
#define BROWSE (READ | LANDLOCK_ACCESS_FS_READ_DIR)
#define KEEP_FILES                                                                                 \
    (BROWSE | APPEND | ACCESS_TRUNCATE | LANDLOCK_ACCESS_FS_MAKE_REG |                             \
     LANDLOCK_ACCESS_FS_REMOVE_FILE)
/* To rename or remove what lies in a file's place. The seccomp filter still refuses to make any. */
#define MOVE_OTHERS                                                                                \
    (LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_MAKE_FIFO |  \
     LANDLOCK_ACCESS_FS_MAKE_SYM)

struct restrictions {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

struct ruleset {
    int fd;
    struct restrictions handled;
};

static struct restrictions known_to(long version)
{
    return (struct restrictions){
        .files = (ACCESS_REFER - 1) | (version >= 2 ? ACCESS_REFER : 0) |
                 (version >= 3 ? ACCESS_TRUNCATE : 0) | (version >= 5 ? ACCESS_IOCTL_DEVICE : 0),
        .network = version >= 4 ? ACCESS_BIND_TCP : 0,
        .scopes = version >= 6 ? SCOPE_SIGNAL : 0,
    };
}

static int allow(const struct ruleset *rules, const char *path, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {.allowed_access = access & rules->handled.files,
                                              .parent_fd = open(path, O_PATH | O_CLOEXEC)};
    if (rule.parent_fd < 0)
        return errno;
    long added = syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    int status = added == 0 ? 0 : errno;
    (void)close(rule.parent_fd);
    return status;
}

/* A rule follows an inode, so a file that may be replaced needs a rule for its directory. */
static void allow_around(const struct ruleset *rules, const char *path, uint64_t access)
{
    char real[PATH_MAX];
    struct stat status;
    if (realpath(path, real) != NULL && stat(real, &status) == 0 && S_ISREG(status.st_mode) &&
        strrchr(real, '/') != real)
        (void)allow(rules, dirname(real), access);
    else /* never all of / or /dev */
        (void)allow(rules, path, access & (READ | APPEND));
}

/* glibc reads these files again when they change, and loads NSS modules when it first needs one. */
static void allow_name_resolution(const struct ruleset *rules)
{
    static const char *const directories[] = {
        "/etc",
        "/lib",
        "/lib64",
        "/usr/lib",
        "/usr/lib64",
        "/usr/local/lib",
        "/nix/store",
        "/run/systemd/resolve",
        "/run/resolvconf",
        "/run/NetworkManager",
    };
    static const char *const maybe_links[] = {"/etc/hosts", "/etc/resolv.conf",
                                              "/etc/nsswitch.conf"};
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        (void)allow(rules, directories[i], READ);
    for (size_t i = 0; i < COUNT_OF(maybe_links); i++)
        allow_around(rules, maybe_links[i], READ);
}

int sandbox_confine_files(const char *state_directory, const char *audit_log)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 0)
        return errno;
    struct ruleset rules = {.handled = known_to(version)};
    rules.fd = (int)syscall(SYS_landlock_create_ruleset, &rules.handled, sizeof(rules.handled), 0);
    if (rules.fd < 0)
        return errno;
    allow_name_resolution(&rules);
    if (audit_log != NULL)
        allow_around(&rules, audit_log, APPEND | LANDLOCK_ACCESS_FS_MAKE_REG);
    if (SANDBOX_ADMITS_SANITIZERS) {
        (void)allow(&rules, "/proc", BROWSE);
        (void)allow(&rules, "/proc/self/exe", READ);
    }
    int status = allow(&rules, state_directory, KEEP_FILES | MOVE_OTHERS);
    if (status == 0 && syscall(SYS_landlock_restrict_self, rules.fd, 0) != 0)
        status = errno;
    (void)close(rules.fd);
    return status;
}
