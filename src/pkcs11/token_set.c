#include "pkcs11/token_set.h"

#include "combiner/settings.h"
#include "config/certificates.h"
#include "pkcs11/key_type.h"
#include "pkcs11/nodes.h"
#include "pkcs11/token_objects.h"

#include <stdlib.h>
#include <string.h>

static void token_free(struct token *token)
{
    nodes_leave(token->combiner);
    token_free_objects(token);
    buffer_free(&token->spki);
    *token = (struct token){0};
}

/* The key is of use without them. */
static STACK_OF(X509) * find_certificates(const struct key_directory *directory, const char *name,
                                          const struct key_entry *key)
{
    char path[PATH_MAX];
    struct error ignored;
    return key_directory_path(directory, name, CERTIFICATE_SUFFIX, path) && is_regular_file(path)
               ? certificates_load(path, key, &ignored)
               : NULL;
}

static bool token_load(struct token *token, const struct key_directory *directory,
                       const struct listed_key *listed, const struct combiner_options *options)
{
    char path[PATH_MAX];
    struct error ignored;
    struct key_file file = {0};
    if (!key_directory_path(directory, listed->name, KEY_SUFFIX, path) ||
        !key_file_load(path, &file, &ignored))
        return false;
    memcpy(token->label, listed->label, sizeof(token->label));
    token->type = key_type_of(file.type);
    token->rights = file.rights;
    put_span(&token->spki, file.key.spki);
    STACK_OF(X509) *certificates = find_certificates(directory, listed->name, &file.key);
    token->combiner = nodes_join(&file, options, &ignored);
    token->key = token->combiner != NULL ? combiner_public_key(token->combiner) : NULL;
    bool ok = token->key != NULL && token->type != NULL && !token->spki.failed &&
              token_make_objects(token, certificates);
    certificates_free(certificates);
    return ok;
}

static void load_tokens(struct token_set *set, const struct key_directory *directory,
                        const struct combiner_options *options)
{
    CK_OBJECT_HANDLE next_handle = CK_INVALID_HANDLE + 1;
    for (size_t i = 0; i < directory->count; i++) {
        const struct listed_key *listed = &directory->keys[i];
        struct token *token = &set->tokens[set->count];
        if (listed->rival == NULL && token_load(token, directory, listed, options)) {
            token->slot = set->count++;
            token->first_handle = next_handle;
            next_handle += token->object_count;
        } else {
            token_free(token);
        }
    }
}

CK_RV token_set_load(struct token_set **loaded)
{
    struct error err;
    struct combiner_options options;
    struct key_directory directory;
    if (!combiner_options_of_environment(&options, &err))
        return CKR_FUNCTION_FAILED;
    struct token_set *set = key_directory_list(&directory, &err) || err.code == ERROR_FILE
                                ? calloc(1, sizeof(*set) + directory.count * sizeof(set->tokens[0]))
                                : NULL;
    if (set != NULL) {
        atomic_init(&set->references, 1);
        load_tokens(set, &directory, &options);
    }
    key_directory_free(&directory);
    *loaded = set;
    return set != NULL ? CKR_OK : CKR_HOST_MEMORY;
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
