#include "aux-daemon/sandbox/sandbox.h"

#include "aux-daemon/log.h"
#include "aux-daemon/telemetry/audit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capabilities {
    struct __user_cap_data_struct word[_LINUX_CAPABILITY_U32S_3];
};

/* `call` is SYS_capget or SYS_capset. */
static bool exchange_capabilities(long call, struct capabilities *sets)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    return syscall(call, &header, sets->word) == 0;
}

/* What is closed to its own user is read-only or damaged, and the store deals with that. */
static bool is_denied(DIR *directory, const char *name, int flags)
{
    struct stat file;
    if (fstatat(dirfd(directory), name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
        file.st_uid == geteuid())
        return false;
    int fd = openat(dirfd(directory), name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd >= 0)
        (void)close(fd);
    return fd < 0 && errno == EACCES;
}

/* Files must be writable too, or an old share could be unlinked but not overwritten. */
static bool is_any_denied(DIR *directory)
{
    if (is_denied(directory, ".", O_RDONLY) || is_denied(directory, ".", O_TMPFILE | O_RDWR))
        return true;
    for (const struct dirent *file = NULL; (file = readdir(directory)) != NULL;) {
        if (file->d_name[0] != '.' && is_denied(directory, file->d_name, O_RDWR))
            return true;
    }
    return false;
}

bool sandbox_check_state(const char *state_directory, struct error *err)
{
    struct capabilities held = {0};
    if (!exchange_capabilities(SYS_capget, &held) ||
        (held.word[0].effective & CAP_TO_MASK(CAP_DAC_OVERRIDE)) == 0)
        return true;
    DIR *directory = opendir(state_directory);
    if (directory == NULL)
        return true; /* the store creates it, or says why it cannot */
    struct capabilities lowered = held;
    lowered.word[0].effective = lowered.word[1].effective = 0;
    bool denied = exchange_capabilities(SYS_capset, &lowered) && is_any_denied(directory);
    (void)exchange_capabilities(SYS_capset, &held);
    (void)closedir(directory);
    return !denied ||
           FAIL(err, ERROR_FILE,
                "state directory %s, or a file in it, is closed to user %u without the "
                "capabilities that a node gives up; run the node as the directory's owner, or "
                "correct it with chown -R and chmod -R u+rw",
                state_directory, (unsigned)geteuid());
}

void sandbox_obey_permissions(bool obeys)
{
    const uint32_t overrides = CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    struct capabilities held = {0};
    if (!exchange_capabilities(SYS_capget, &held) || (held.word[0].permitted & overrides) == 0)
        return;
    held.word[0].effective &= ~overrides;
    held.word[0].effective |= obeys ? 0 : held.word[0].permitted & overrides;
    (void)exchange_capabilities(SYS_capset, &held);
}

static bool drop_capabilities(void)
{
    struct capabilities held = {0};
    /* Only root may empty the bounding set. For others, no_new_privs has the same effect. */
    for (unsigned long each = 0; prctl(PR_CAPBSET_DROP, each, 0UL, 0UL, 0UL) == 0;)
        each++;
    /* A service manager's own filter may forbid capset to a process that has nothing to drop. */
    if (exchange_capabilities(SYS_capget, &held) &&
        (held.word[0].permitted | held.word[1].permitted) == 0)
        return true;
    return exchange_capabilities(SYS_capset, &(struct capabilities){0});
}

static void warn_if_missing(int status, const char *layer, const char *consequence)
{
    if (status != 0)
        log_line(LOG_LEVEL_WARNING, "cannot use %s: %s; %s", layer, strerror(status), consequence);
}

bool sandbox_enter(const char *state_directory, const char *audit_log, struct error *err)
{
    bool locked = prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0;
    /* First, because it may take a capability to reach the directories. */
    int files = sandbox_confine_files(state_directory, audit_log);
    if (!locked || !drop_capabilities())
        return FAIL(err, ERROR_INTERNAL,
                    "cannot give up privileges: %s; allow prctl and capset to the node",
                    strerror(errno));
    int calls = sandbox_filter_calls();
    log_line(LOG_LEVEL_EVENT, "sandbox: no capabilities, no_new_privs%s%s%s",
             calls == 0 ? ", seccomp" : "", files == 0 ? ", landlock" : "",
             SANDBOX_ADMITS_SANITIZERS ? " (widened for a sanitizer)" : "");
    warn_if_missing(calls, "seccomp", "the node can make any system call");
    warn_if_missing(files, "Landlock", "the node can open every file that its user can");
    audit_check_reopening();
    return true;
}
