#include "pkcs11/token_set.h"

#include "combiner/settings.h"
#include "config/certificates.h"
#include "config/file.h"
#include "pkcs11/key_type.h"
#include "pkcs11/nodes.h"
#include "pkcs11/token_objects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void token_free(struct token *token)
{
    nodes_leave(token->combiner);
    token_free_objects(token);
    buffer_free(&token->spki);
    *token = (struct token){0};
}

/*
 * CKR_OK if the file is at fault, and so is left out. To leave one out for a passing fault of the
 * system would give its slot to another key. Parsers report a lack of memory as damage, so the
 * caller clears errno first.
 */
static CK_RV code_for(const struct error *err)
{
    if (errno == ENOMEM)
        return CKR_HOST_MEMORY;
    return err->code == ERROR_INTERNAL ? CKR_FUNCTION_FAILED : CKR_OK;
}

/* The key is of use without them. */
static CK_RV find_certificates(const struct key_directory *directory, const char *name,
                               const struct key_entry *key, STACK_OF(X509) * *certificates)
{
    char path[PATH_MAX];
    struct error err;
    if (!key_directory_path(directory, name, CERTIFICATE_SUFFIX, path))
        return CKR_OK;
    errno = 0;
    *certificates = check_regular_file(path, &err) ? certificates_load(path, key, &err) : NULL;
    return *certificates != NULL ? CKR_OK : code_for(&err);
}

/* Frees the file. */
static CK_RV token_make(struct token *token, struct key_file *file,
                        const STACK_OF(X509) * certificates, const struct combiner_options *options)
{
    struct error err;
    token->type = key_type_of(file->type);
    token->rights = file->rights;
    put_span(&token->spki, file->key.spki);
    errno = 0;
    token->combiner = nodes_join(file, options, &err);
    if (token->combiner == NULL)
        return code_for(&err);
    token->key = combiner_public_key(token->combiner);
    return token->type == NULL || (!token->spki.failed && token_make_objects(token, certificates))
               ? CKR_OK
               : CKR_HOST_MEMORY;
}

/* A token that is left out gets no objects. */
static CK_RV token_load(struct token *token, const struct key_directory *directory,
                        const struct listed_key *listed, const struct combiner_options *options)
{
    char path[PATH_MAX];
    struct error err;
    struct key_file file = {0};
    STACK_OF(X509) *certificates = NULL;
    if (listed->rival != NULL || !key_directory_path(directory, listed->name, KEY_SUFFIX, path))
        return CKR_OK;
    errno = 0;
    if (!key_file_load(path, &file, &err))
        return code_for(&err);
    memcpy(token->label, listed->label, sizeof(token->label));
    CK_RV rv = find_certificates(directory, listed->name, &file.key, &certificates);
    if (rv == CKR_OK)
        rv = token_make(token, &file, certificates, options);
    else
        key_file_free(&file);
    certificates_free(certificates);
    return rv;
}

static CK_RV load_tokens(struct token_set *set, const struct key_directory *directory,
                         const struct combiner_options *options)
{
    CK_RV rv = CKR_OK;
    CK_OBJECT_HANDLE next_handle = CK_INVALID_HANDLE + 1;
    atomic_init(&set->references, 1);
    for (size_t i = 0; rv == CKR_OK && i < directory->count; i++) {
        struct token *token = &set->tokens[set->count];
        rv = token_load(token, directory, &directory->keys[i], options);
        if (rv == CKR_OK && token->object_count > 0) {
            token->slot = set->count++;
            token->first_handle = next_handle;
            next_handle += token->object_count;
        } else {
            token_free(token);
        }
    }
    return rv;
}

CK_RV token_set_load(struct token_set **loaded)
{
    struct error err;
    struct combiner_options options;
    struct key_directory directory;
    struct token_set *set = NULL;
    if (!combiner_options_of_environment(&options, &err))
        return CKR_FUNCTION_FAILED;
    errno = 0;
    CK_RV rv = key_directory_list(&directory, &err) ? CKR_OK : code_for(&err);
    if (rv == CKR_OK) {
        set = calloc(1, sizeof(*set) + directory.count * sizeof(set->tokens[0]));
        rv = set != NULL ? load_tokens(set, &directory, &options) : CKR_HOST_MEMORY;
    }
    key_directory_free(&directory);
    if (rv == CKR_OK)
        *loaded = set;
    else
        token_set_release(set);
    return rv;
}

static bool is_out_of_reach(const struct key_directory *directory, const struct listed_key *listed)
{
    char path[PATH_MAX];
    if (!key_directory_path(directory, listed->name, KEY_SUFFIX, path))
        return true;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return file_error_code(errno) == ERROR_FILE;
    (void)close(fd);
    return false;
}

bool token_set_would_be_empty(void)
{
    struct error err;
    struct key_directory directory;
    int host_errno = errno;
    bool is_empty = key_directory_list(&directory, &err) || err.code == ERROR_FILE;
    for (size_t i = 0; is_empty && i < directory.count; i++)
        is_empty = is_out_of_reach(&directory, &directory.keys[i]);
    key_directory_free(&directory);
    errno = host_errno;
    return is_empty;
}

struct token_set *token_set_retain(struct token_set *set)
{
    atomic_fetch_add(&set->references, 1);
    return set;
}

void token_set_release(struct token_set *set)
{
    if (set == NULL || atomic_fetch_sub(&set->references, 1) > 1)
        return;
    for (size_t i = 0; i < set->count; i++)
        token_free(&set->tokens[i]);
    free(set);
}
