#include "hermes/crypto/random.h"

#include <errno.h>
#include <stdint.h>
#include <sys/random.h>

/* From the kernel, so that no generator's state sits in memory that an intruder could read. */
bool random_bytes(void *out, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = getrandom((uint8_t *)out + done, len - done, 0);
        if (got < 0 && errno != EINTR)
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}
