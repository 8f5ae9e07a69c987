#include "dealer/status/problems.h"

#include <stdio.h>
#include <string.h>

#define KEY_PREFIX "key "
#define NAMES_SHOWN 5

/* What follows the key's name, or NULL if the problem is not a key's. */
static const char *complaint_of(const char *problem)
{
    if (strncmp(problem, KEY_PREFIX, strlen(KEY_PREFIX)) != 0)
        return NULL;
    return strpbrk(problem + strlen(KEY_PREFIX), " :");
}

/* For each complaint, the list of the keys that have it. */
static json_t *group_keys(const json_t *problems)
{
    json_t *groups = json_object();
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const char *problem = json_string_value(json_array_get(problems, i));
        const char *complaint = complaint_of(problem);
        if (complaint == NULL)
            continue;
        const char *name = problem + strlen(KEY_PREFIX);
        if (json_object_get(groups, complaint) == NULL)
            (void)json_object_set_new(groups, complaint, json_array());
        (void)json_array_append_new(json_object_get(groups, complaint),
                                    json_stringn(name, (size_t)(complaint - name)));
    }
    return groups;
}

static void print_group(const json_t *names, const char *complaint)
{
    size_t count = json_array_size(names);
    printf("  each of %zu keys (", count);
    for (size_t i = 0; i < count && i < NAMES_SHOWN; i++)
        printf("%s%s", i > 0 ? ", " : "", json_string_value(json_array_get(names, i)));
    if (count > NAMES_SHOWN)
        printf(" and %zu more", count - NAMES_SHOWN);
    printf(")%s\n", complaint);
}

void status_print_problems(const json_t *problems)
{
    json_t *groups = group_keys(problems);
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const char *problem = json_string_value(json_array_get(problems, i));
        const char *complaint = complaint_of(problem);
        const json_t *names = complaint != NULL ? json_object_get(groups, complaint) : NULL;
        if (json_array_size(names) > 1) {
            print_group(names, complaint);
            (void)json_object_set_new(groups, complaint, json_null());
        } else if (!json_is_null(names)) {
            printf("  %s\n", problem);
        }
    }
    json_decref(groups);
}
