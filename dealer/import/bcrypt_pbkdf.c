/*
 * Botan offers this function by itself. The SSH libraries only read a whole key, into memory that
 * is not secret. Botan is loaded on demand, so no other command waits for it or needs it.
 */
#include "dealer/import/bcrypt_pbkdf.h"

#include <dlfcn.h>
#include <string.h>

#define WITHOUT_BOTAN "remove the passphrase from a copy with 'ssh-keygen -p'"

typedef int botan_pwdhash_function(const char *algorithm, size_t rounds, size_t unused_1,
                                   size_t unused_2, uint8_t *out, size_t len,
                                   const char *passphrase, size_t passphrase_len,
                                   const uint8_t *salt, size_t salt_len);

bool bcrypt_pbkdf(const char *passphrase, struct span salt, uint32_t rounds, uint8_t *out,
                  size_t len, struct error *err)
{
    void *library = dlopen("libbotan-2.so.19", RTLD_NOW | RTLD_LOCAL);
    void *symbol = library != NULL ? dlsym(library, "botan_pwdhash") : NULL;
    botan_pwdhash_function *derive = NULL;
    memcpy((void *)&derive, (void *)&symbol, sizeof(derive));
    if (derive == NULL)
        return FAIL(err, ERROR_UNSUPPORTED,
                    "an encrypted OpenSSH key needs the Botan library; install libbotan-2-19, "
                    "or " WITHOUT_BOTAN);
    int code = derive("Bcrypt-PBKDF", rounds, 0, 0, out, len, passphrase, strlen(passphrase),
                      salt.data, salt.len);
    return code == 0 ||
           FAIL(err, ERROR_INTERNAL,
                "Botan failed to derive a key with Bcrypt-PBKDF, with error %d; " WITHOUT_BOTAN,
                code);
}
