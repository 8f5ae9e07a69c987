/* Pages for secrets, as well protected as the kernel and processor allow, and never unmapped. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* These bits travel in polls. Guard pages, and exclusion from core dumps, are always there. */
enum protection {
    PROTECTION_LOCKED = 1, /* never swapped */
    PROTECTION_SECRET = 2, /* memfd_secret: not even root can read them through the kernel */
    PROTECTION_KEYED = 4,  /* a protection key shuts out the process's other threads */
};

/* "secret+pkey", "secret", "locked+pkey", "locked" or "unlocked". */
const char *protection_name(unsigned protection);

/* Turns core dumps and ptrace off for this process. */
void secret_pages_forbid_dumps(void);
/* How many bytes this process may lock, after raising its limit as far as it may. */
size_t secret_pages_allowance(void);

/* Call it from one thread. A thread can touch `keyed` pages only after secret_pages_open. */
void *secret_pages_map(size_t size, bool keyed);
/* The same, but a part may only be touched once a thread with access has committed it. */
void *secret_pages_reserve(size_t size, bool keyed);
/* If the kernel has no more secret pages, it takes locked ones, which lowers the protection. */
MUST_USE bool secret_pages_commit(void *pages, size_t size, bool keyed);
void secret_pages_open(void);
/* What all pages so far have. */
unsigned secret_pages_protection(void);
bool secret_pages_contain(const void *address);
