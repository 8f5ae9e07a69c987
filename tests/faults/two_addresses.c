/* An LD_PRELOAD shim that resolves the name "two.test" to 127.0.0.2 and then 127.0.0.1. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found)
{
    int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **);
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (host == NULL || strcmp(host, "two.test") != 0)
        return real(host, port, hints, found);
    if (real("127.0.0.2", port, hints, found) != 0 ||
        real("127.0.0.1", port, hints, &(*found)->ai_next) != 0)
        abort();
    return 0;
}
