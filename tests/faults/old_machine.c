/*
 * Preloaded to make the calls named in HERMES_FAULT_LACKS fail, as on an old kernel or processor.
 * With HERMES_FAULT_LINGER the process stops itself as it exits, so that a test can search it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool lacks(const char *call)
{
    const char *calls = getenv("HERMES_FAULT_LACKS");
    if (calls == NULL || strstr(calls, call) == NULL)
        return false;
    errno = ENOSYS;
    return true;
}

/* Like the real one, it takes six arguments however many there are. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
    long (*real)(long, ...) = NULL;
    long word[6];
    va_list words;
#ifdef SYS_memfd_secret
    if (number == SYS_memfd_secret && lacks("memfd_secret"))
        return -1;
#endif
    if (number == SYS_landlock_create_ruleset && lacks("landlock"))
        return -1;
    va_start(words, number);
    for (size_t i = 0; i < 6; i++)
        word[i] = va_arg(words, long);
    va_end(words);
    *(void **)&real = dlsym(RTLD_NEXT, "syscall");
    return real(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pkey_alloc(unsigned flags, unsigned rights)
{
    int (*real)(unsigned, unsigned) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "pkey_alloc");
    return lacks("pkey_alloc") ? -1 : real(flags, rights);
}

__attribute__((destructor)) static void linger(void)
{
    if (getenv("HERMES_FAULT_LINGER") == NULL || prctl(PR_SET_NAME, "lingering") != 0)
        return;
    for (;;)
        (void)raise(SIGSTOP);
}
