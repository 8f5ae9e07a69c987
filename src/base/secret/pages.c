#include "base/secret/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Address space only. Every piece lies in it, with inaccessible pages between them. */
#define REGION_SIZE ((size_t)1 << 30)
#define GUARD_SIZE ((size_t)64 << 10)

static uint8_t *region;
static size_t region_used;
static _Atomic unsigned missing;
static int protection_key = -1;

const char *protection_name(unsigned protection)
{
    bool keyed = (protection & PROTECTION_KEYED) != 0;
    if ((protection & PROTECTION_SECRET) != 0)
        return keyed ? "secret+pkey" : "secret";
    if ((protection & PROTECTION_LOCKED) != 0)
        return keyed ? "locked+pkey" : "locked";
    return "unlocked";
}

void secret_pages_forbid_dumps(void)
{
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

size_t secret_pages_allowance(void)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_MEMLOCK, &limit);
    }
    return limit.rlim_cur < REGION_SIZE ? (size_t)limit.rlim_cur : REGION_SIZE;
}

static bool map_secret(void *at, size_t size)
{
#ifdef SYS_memfd_secret
    int fd = (int)syscall(SYS_memfd_secret, O_CLOEXEC);
    if (fd < 0)
        return false;
    bool ok = ftruncate(fd, (off_t)size) == 0 &&
              mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == at;
    (void)close(fd);
    return ok;
#else
    return false;
#endif
}

static bool map_locked(void *at, size_t size)
{
    missing |= PROTECTION_SECRET;
    if (mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
            at ||
        madvise(at, size, MADV_DONTDUMP) != 0)
        return false;
    if (mlock2(at, size, MLOCK_ONFAULT) != 0 && mlock(at, size) != 0)
        missing |= PROTECTION_LOCKED;
    return true;
}

/*
 * The first call comes before there are other threads, and is the only one to ask for a key. New
 * threads inherit the creator's rights, so none of them has access at first.
 */
static void apply_protection_key(void *at, size_t size)
{
    static bool asked;
    if (!asked) {
        asked = true;
        protection_key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    }
    if (protection_key < 0 || pkey_mprotect(at, size, PROT_READ | PROT_WRITE, protection_key) != 0)
        missing |= PROTECTION_KEYED;
}

/*
 * Some kernels count a secret page only when it is first touched, against a limit that all of the
 * user's processes share, and send SIGBUS if that is exceeded. So the kernel touches each page
 * first, by reading an empty path from it, and reports an exceeded limit as EFAULT.
 */
bool secret_pages_commit(void *pages, size_t size, bool keyed)
{
    for (size_t at = 0; at < size; at += (size_t)getpagesize()) {
        if (access((const char *)pages + at, F_OK) == 0 || errno != EFAULT)
            continue;
        if (!map_locked(pages, size))
            return false;
        if (keyed)
            apply_protection_key(pages, size);
        break;
    }
    return true;
}

static void *map(size_t size, bool keyed, bool commits)
{
    if (region == NULL) {
        void *reserved =
            mmap(NULL, REGION_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (reserved == MAP_FAILED)
            return NULL;
        region = reserved;
    }
    size_t room = (size + GUARD_SIZE - 1) / GUARD_SIZE * GUARD_SIZE + GUARD_SIZE;
    uint8_t *at = region + region_used + GUARD_SIZE;
    if (room + GUARD_SIZE > REGION_SIZE - region_used ||
        !(map_secret(at, size) || map_locked(at, size)))
        return NULL;
    region_used += room;
    if (commits && !secret_pages_commit(at, size, false))
        return NULL;
    if (keyed)
        apply_protection_key(at, size);
    return at;
}

void *secret_pages_map(size_t size, bool keyed)
{
    return map(size, keyed, true);
}

void *secret_pages_reserve(size_t size, bool keyed)
{
    return map(size, keyed, false);
}

void secret_pages_open(void)
{
    if (protection_key >= 0)
        (void)pkey_set(protection_key, 0);
}

unsigned secret_pages_protection(void)
{
    unsigned possible =
        PROTECTION_LOCKED | PROTECTION_SECRET | (protection_key >= 0 ? PROTECTION_KEYED : 0);
    return region != NULL ? possible & ~missing : 0;
}

bool secret_pages_contain(const void *address)
{
    return region != NULL && (uintptr_t)address - (uintptr_t)region < REGION_SIZE;
}
