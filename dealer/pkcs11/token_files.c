#include "dealer/pkcs11/token_files.h"

#include "config/certificates.h"
#include "dealer/cli/result.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const struct key_directory *directory, const struct listed_key *listed,
                         const struct stat *wanted)
{
    char path[PATH_MAX];
    struct stat status;
    return key_directory_path(directory, listed->name, KEY_SUFFIX, path) &&
           stat(path, &status) == 0 && status.st_dev == wanted->st_dev &&
           status.st_ino == wanted->st_ino;
}

/* Of several names for the file, it takes the one that was given. */
const struct listed_key *token_files_find(const struct key_directory *directory, const char *path)
{
    const struct listed_key *found = NULL;
    const char *file_name = basename(path);
    struct stat wanted;
    if (stat(path, &wanted) != 0)
        return NULL;
    for (size_t i = 0; i < directory->count; i++) {
        const struct listed_key *listed = &directory->keys[i];
        size_t len = strlen(listed->name);
        bool is_named =
            strncmp(file_name, listed->name, len) == 0 && strcmp(file_name + len, KEY_SUFFIX) == 0;
        if ((found == NULL || is_named) && is_same_file(directory, listed, &wanted))
            found = listed;
    }
    return found;
}

static bool check_label(const struct listed_key *listed, struct error *err)
{
    struct error warning;
    if (listed->rival != NULL)
        return FAIL(err, ERROR_CONFLICT,
                    "%s.key gets no token, since its label '%s' is that of %s.key too; give it a "
                    "name of at most %d bytes",
                    listed->name, listed->label, listed->rival->name, LABEL_MAX);
    if (strcmp(listed->name, listed->label) != 0) {
        error_set(&warning, ERROR_ARGUMENT,
                  "the label of %s.key is cut to '%s'; use that, or a name of at most %d bytes",
                  listed->name, listed->label, LABEL_MAX);
        result_warn(&warning);
    }
    return true;
}

/* Root, who often runs check, can read what the program's user cannot. */
static void note_readers(const struct key_directory *directory, const struct listed_key *listed)
{
    char path[PATH_MAX];
    struct stat status;
    if (!key_directory_path(directory, listed->name, KEY_SUFFIX, path) ||
        stat(path, &status) != 0 || (status.st_mode & S_IROTH) != 0)
        return;
    const struct passwd *owner = getpwuid(status.st_uid);
    printf("note  only programs of %s%s see the token; others cannot read its key file\n",
           owner != NULL ? owner->pw_name : "the file's owner",
           (status.st_mode & S_IRGRP) != 0 ? " and of the file's group" : "");
}

static bool check_certificates(const struct key_directory *directory,
                               const struct listed_key *listed, const struct key_entry *key,
                               struct error *err)
{
    char path[PATH_MAX];
    struct stat status;
    if (!key_directory_path(directory, listed->name, CERTIFICATE_SUFFIX, path) ||
        lstat(path, &status) != 0) {
        printf("note  there is no %s, which Java and NSS need\n", path);
        return true;
    }
    if (!check_regular_file(path, err))
        return false;
    STACK_OF(X509) *certificates = certificates_load(path, key, err);
    if (certificates == NULL)
        return FAIL_IN(err, "the token gets no certificate");
    printf("ok    %s has the key's certificate, and %d more\n", path,
           sk_X509_num(certificates) - 1);
    certificates_free(certificates);
    return true;
}

bool token_files_check(const struct key_directory *directory, const struct listed_key *listed,
                       const struct key_entry *key, struct error *err)
{
    if (!check_label(listed, err))
        return false;
    note_readers(directory, listed);
    return check_certificates(directory, listed, key, err);
}
