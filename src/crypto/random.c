#include "crypto/random.h"

#include <errno.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * This avoids getrandom(), which from glibc 2.41 runs in the vDSO, on a state in the process's
 * memory. Whoever reads that state once can predict what follows.
 */
bool random_from_kernel(void *out, size_t len)
{
    for (size_t done = 0; done < len;) {
        long got = syscall(SYS_getrandom, (uint8_t *)out + done, len - done, 0);
        if (got < 0 && errno != EINTR)
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

bool random_bytes(void *out, size_t len)
{
    return random_from_kernel(out, len);
}
