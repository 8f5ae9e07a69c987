/*
 * Botan offers this function by itself. The SSH libraries only read a whole key, into memory that
 * is not secret. Botan is loaded on demand, so no other command waits for it or needs it.
 */
#include "dealer/import/bcrypt_pbkdf.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* Each minor release of Botan 3 has a library name of its own, and the same C interface. */
#define BOTAN_3_MINOR_MAX 40
#define WITHOUT_BOTAN "remove the passphrase from a copy with 'ssh-keygen -p'"

typedef int botan_pwdhash_function(const char *algorithm, size_t rounds, size_t unused_1,
                                   size_t unused_2, uint8_t *out, size_t len,
                                   const char *passphrase, size_t passphrase_len,
                                   const uint8_t *salt, size_t salt_len);

static void *open_botan(void)
{
    for (int minor = BOTAN_3_MINOR_MAX; minor >= 0; minor--) {
        char name[32];
        (void)snprintf(name, sizeof(name), "libbotan-3.so.%d", minor);
        void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
        if (library != NULL)
            return library;
    }
    return dlopen("libbotan-2.so.19", RTLD_NOW | RTLD_LOCAL);
}

bool bcrypt_pbkdf(const char *passphrase, struct span salt, uint32_t rounds, uint8_t *out,
                  size_t len, struct error *err)
{
    void *library = open_botan();
    void *symbol = library != NULL ? dlsym(library, "botan_pwdhash") : NULL;
    botan_pwdhash_function *derive = NULL;
    memcpy((void *)&derive, (void *)&symbol, sizeof(derive));
    if (derive == NULL)
        return FAIL(err, ERROR_UNSUPPORTED,
                    "an encrypted OpenSSH key needs the Botan library; install libbotan-2-19 or "
                    "Botan 3, or " WITHOUT_BOTAN);
    int code = derive("Bcrypt-PBKDF", rounds, 0, 0, out, len, passphrase, strlen(passphrase),
                      salt.data, salt.len);
    return code == 0 ||
           FAIL(err, ERROR_INTERNAL,
                "Botan failed to derive a key with Bcrypt-PBKDF, with error %d; " WITHOUT_BOTAN,
                code);
}
