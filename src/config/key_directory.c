#include "config/key_directory.h"

#include "config/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SUFFIX_LEN (sizeof(KEY_SUFFIX) - 1)

bool check_regular_file(const char *path, struct error *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && file_error_code(errno) != ERROR_FILE)
        return FAIL(err, ERROR_INTERNAL, "cannot examine %s: %s; check its file system", path,
                    strerror(errno));
    return (exists && S_ISREG(status.st_mode)) ||
           FAIL(err, ERROR_FILE, "%s is not a file, or leads to none; replace or remove it", path);
}

bool key_directory_path(const struct key_directory *directory, const char *name, const char *suffix,
                        char path[static PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s%s", directory->path, name, suffix) < PATH_MAX;
}

static int has_key_name(const struct dirent *entry)
{
    size_t len = strlen(entry->d_name);
    return entry->d_name[0] != '.' && len > SUFFIX_LEN &&
           strcmp(entry->d_name + len - SUFFIX_LEN, KEY_SUFFIX) == 0;
}

/* A label is UTF-8, and padded with blanks, so it ends in a whole character that is not one. */
static void cut_to_label(const char *name, char label[static LABEL_MAX + 1])
{
    size_t len = strnlen(name, LABEL_MAX);
    while (len > 0 && (((unsigned char)name[len] & 0xc0) == 0x80 || name[len - 1] == ' '))
        len--;
    memcpy(label, name, len);
    label[len] = '\0';
}

static bool add_if_regular(struct key_directory *directory, const char *file_name,
                           struct error *err)
{
    char path[PATH_MAX];
    if (!key_directory_path(directory, file_name, "", path))
        return true;
    if (!check_regular_file(path, err))
        return err->code == ERROR_FILE;
    struct listed_key *key = &directory->keys[directory->count++];
    memcpy(key->name, file_name, strlen(file_name) - SUFFIX_LEN);
    cut_to_label(key->name, key->label);
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct listed_key *)a)->name, ((const struct listed_key *)b)->name);
}

static const struct listed_key *find_rival(const struct key_directory *directory,
                                           const struct listed_key *key)
{
    bool was_cut = strcmp(key->name, key->label) != 0;
    for (size_t i = 0; was_cut && i < directory->count; i++) {
        const struct listed_key *other = &directory->keys[i];
        if (other != key && strcmp(other->label, key->label) == 0)
            return other;
    }
    return NULL;
}

bool key_directory_list(struct key_directory *directory, struct error *err)
{
    const char *chosen = secure_getenv(KEY_DIRECTORY_VARIABLE);
    *directory = (struct key_directory){
        .path = chosen != NULL && chosen[0] != '\0' ? chosen : KEY_DIRECTORY_DEFAULT};
    struct dirent **entries = NULL;
    int count = scandir(directory->path, &entries, has_key_name, NULL);
    if (count < 0)
        return FAIL(err, file_error_code(errno), "cannot list the key directory %s: %s",
                    directory->path, strerror(errno));

    directory->keys = calloc((size_t)count + 1, sizeof(*directory->keys));
    bool ok = directory->keys != NULL || FAIL_MEMORY(err);
    for (int i = 0; i < count; i++) {
        ok = ok && add_if_regular(directory, entries[i]->d_name, err);
        free(entries[i]);
    }
    free((void *)entries);
    if (!ok)
        return false;
    qsort(directory->keys, directory->count, sizeof(*directory->keys), by_name);
    for (size_t i = 0; i < directory->count; i++)
        directory->keys[i].rival = find_rival(directory, &directory->keys[i]);
    return true;
}

void key_directory_free(struct key_directory *directory)
{
    free(directory->keys);
    *directory = (struct key_directory){0};
}
