/*
 * An unlisted call fails with ENOSYS, which makes a newer C library fall back to an older call.
 * Calls go by name, with the variants of other architectures. A name that this architecture or
 * this libseccomp lacks is skipped.
 */
#include "aux-daemon/sandbox/sandbox.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static const char allowed[] =
    /* Memory */
    "brk mmap mmap2 munmap mremap mprotect madvise mlock mlock2 munlock pkey_mprotect "
    /* Threads and signals */
    "futex futex_time64 set_robust_list rseq sched_yield sched_getaffinity exit exit_group "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigreturn sigaltstack restart_syscall "
    /* Time, randomness and facts about itself */
    "clock_gettime clock_gettime64 clock_getres gettimeofday time nanosleep clock_nanosleep "
    "clock_nanosleep_time64 getrandom getpid gettid getuid geteuid getgid getegid getuid32 "
    "geteuid32 getgid32 getegid32 getrlimit ugetrlimit getrusage uname sysinfo "
    /* Descriptors */
    "read readv pread64 pwrite64 write writev lseek _llseek close fcntl fcntl64 poll ppoll "
    "ppoll_time64 "
    "epoll_ctl epoll_wait epoll_pwait epoll_pwait2 "
    /* Files */
    "open openat stat stat64 fstat fstat64 newfstatat fstatat64 statx access faccessat faccessat2 "
    "getdents64 fstatfs fstatfs64 fsync fdatasync renameat renameat2 unlinkat "
    /* Sockets. The resolver binds one, to ask the kernel for this host's addresses. */
    "accept accept4 bind connect shutdown getsockname getpeername getsockopt setsockopt send "
    "sendto sendmsg sendmmsg recv recvfrom recvmsg";

/* Neither the node nor its libraries make these calls, so one means that an intruder is in. */
static const char fatal[] =
    "execve execveat process_vm_readv process_vm_writev pidfd_getfd mount umount2 pivot_root "
    "chroot setns unshare init_module finit_module delete_module kexec_load kexec_file_load bpf "
    "userfaultfd open_by_handle_at";
static const char fatal_without_sanitizer[] = "ptrace";
static const char for_sanitizers[] =
    "ptrace clone wait4 prctl getppid getdents readlink readlinkat";

static int add_all(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    int status = 0;
    while (status == 0 && *names != '\0') {
        char name[32];
        size_t len = strcspn(names, " ");
        (void)snprintf(name, sizeof(name), "%.*s", (int)len, names);
        int call = seccomp_syscall_resolve_name(name);
        if (call != __NR_SCMP_ERROR)
            status = seccomp_rule_add(filter, action, call, 0);
        names += len + (names[len] == ' ');
    }
    return status;
}

static int add_conditional(scmp_filter_ctx filter)
{
#ifdef __s390__
    const unsigned clone_flags = 1;
#else
    const unsigned clone_flags = 0;
#endif
    const struct {
        int call;
        struct scmp_arg_cmp condition;
    } rules[] = {
        /* Threads, but no processes. A filter cannot read the flags of clone3. */
        {SCMP_SYS(clone), {clone_flags, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}},
        {SCMP_SYS(tgkill), {0, SCMP_CMP_EQ, (scmp_datum_t)getpid(), 0}}, /* abort */
        {SCMP_SYS(prlimit64), {2, SCMP_CMP_EQ, 0, 0}},                   /* reading only */
        {SCMP_SYS(prctl), {0, SCMP_CMP_EQ, PR_SET_NAME, 0}},
        {SCMP_SYS(prctl), {0, SCMP_CMP_EQ, PR_GET_NAME, 0}},
        {SCMP_SYS(socket), {0, SCMP_CMP_EQ, AF_INET, 0}},
        {SCMP_SYS(socket), {0, SCMP_CMP_EQ, AF_INET6, 0}},
        {SCMP_SYS(socket), {0, SCMP_CMP_EQ, AF_UNIX, 0}}, /* name services, the service manager */
        {SCMP_SYS(ioctl), {1, SCMP_CMP_EQ, FIONREAD, 0}},
        {SCMP_SYS(ioctl), {1, SCMP_CMP_EQ, SIOCGIFINDEX, 0}}, /* scopes of IPv6 addresses */
        {SCMP_SYS(ioctl), {1, SCMP_CMP_EQ, SIOCGIFNAME, 0}},
    };
    int status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2,
                                  SCMP_A0(SCMP_CMP_EQ, AF_NETLINK, 0),
                                  SCMP_A2(SCMP_CMP_EQ, NETLINK_ROUTE, 0));
    for (size_t i = 0; status == 0 && i < COUNT_OF(rules); i++)
        status =
            seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rules[i].call, 1, &rules[i].condition);
    return status;
}

static int build(scmp_filter_ctx filter)
{
    int status = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    if (status == 0)
        status = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (status == 0)
        status = add_all(filter, SCMP_ACT_ALLOW, allowed);
    if (status == 0)
        status = add_conditional(filter);
    if (status == 0)
        status = add_all(filter, SCMP_ACT_KILL_PROCESS, fatal);
    if (status != 0)
        return status;
    return SANDBOX_ADMITS_SANITIZERS
               ? add_all(filter, SCMP_ACT_ALLOW, for_sanitizers)
               : add_all(filter, SCMP_ACT_KILL_PROCESS, fatal_without_sanitizer);
}

int sandbox_filter_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (filter == NULL)
        return ENOMEM;
    int status = build(filter);
    if (status == 0)
        status = seccomp_load(filter);
    seccomp_release(filter);
    return -status;
}
