#include "dealer/commands/check_pkcs11.h"

#include "combiner/settings.h"
#include "crypto/context.h"
#include "dealer/cli/result.h"
#include "dealer/pkcs11/installation.h"
#include "dealer/pkcs11/token_files.h"
#include "dealer/pkcs11/trial.h"

#include <openssl/evp.h>
#include <stdio.h>

bool is_in_key_directory(const char *path)
{
    struct error ignored;
    struct key_directory directory;
    bool is_there =
        key_directory_list(&directory, &ignored) && token_files_find(&directory, path) != NULL;
    key_directory_free(&directory);
    return is_there;
}

static bool check_installation(const struct arguments *arguments, char module[static PATH_MAX],
                               struct error *err)
{
    struct error warning;
    struct combiner_options options;
    if (!pkcs11_find(arguments, module, err))
        return false;
    printf("ok    the PKCS#11 module is %s\n", module);
    result_text("module", module);
    if (pkcs11_check_registered(module, &warning))
        puts("ok    it is registered with p11-kit");
    else
        result_warn(&warning);
    if (combiner_options_of_environment(&options, err))
        return true;
    error_append(err, "; correct that variable or unset it, or the module does not start");
    return false;
}

static bool check_token(const char *module, const struct key_directory *directory,
                        const struct listed_key *listed, const char *path, struct error *err)
{
    struct key_file file = {0};
    if (!key_file_load(path, &file, err))
        return false;
    EVP_PKEY *public_key = key_entry_to_openssl(&file.key);
    bool ok = (public_key != NULL || FAIL_OPENSSL(err, "read the public key")) &&
              token_files_check(directory, listed, &file.key, err) &&
              pkcs11_try(module, listed->label, public_key, (file.rights & RIGHT_SIGN) != 0, err);
    if (ok)
        result_text("token", listed->label);
    EVP_PKEY_free(public_key);
    key_file_free(&file);
    return ok;
}

static const struct listed_key *find_listed(struct key_directory *directory, const char *path,
                                            struct error *err)
{
    if (!key_directory_list(directory, err)) {
        error_append(err, "; make it, let this user read it, or set " KEY_DIRECTORY_VARIABLE);
        return NULL;
    }
    const struct listed_key *listed = token_files_find(directory, path);
    if (listed == NULL)
        error_set(err, ERROR_FILE,
                  "the module does not see %s; move or link it to %s/NAME.key, or "
                  "set " KEY_DIRECTORY_VARIABLE,
                  path, directory->path);
    return listed;
}

bool check_pkcs11(const struct arguments *arguments, const char *path, struct error *err)
{
    char module[PATH_MAX];
    struct key_directory directory = {0};
    const struct listed_key *listed =
        check_installation(arguments, module, err) ? find_listed(&directory, path, err) : NULL;
    bool ok = listed != NULL && check_token(module, &directory, listed, path, err);
    key_directory_free(&directory);
    return ok;
}
