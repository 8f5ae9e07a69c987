#include "dealer/status/problems.h"

#include "protocol/deal_advice.h"

#include <stdio.h>
#include <string.h>

#define KEY_PREFIX "key "
#define NAMES_SHOWN 5

/* The key that a problem is about, or NULL. */
static json_t *key_of(const char *problem)
{
    if (strncmp(problem, KEY_PREFIX, strlen(KEY_PREFIX)) != 0)
        return NULL;
    const char *name = problem + strlen(KEY_PREFIX);
    return json_stringn(name, strcspn(name, " :"));
}

/* Takes the text, and returns it with NAME for the key's name between these words. */
static json_t *with_placeholder(json_t *text, const char *before, const json_t *key,
                                const char *after)
{
    char own[DEAL_COMMAND_SIZE];
    (void)snprintf(own, sizeof(own), "%s%s%s", before, json_string_value(key), after);
    const char *start = json_string_value(text);
    const char *command = start != NULL ? strstr(start, own) : NULL;
    if (command == NULL)
        return text;
    json_t *general = json_sprintf("%.*s%sNAME%s%s", (int)(command - start), start, before, after,
                                   command + strlen(own));
    json_decref(text);
    return general;
}

/* What follows the key's name, with NAME in the place of that name in a command. */
static json_t *complaint_of(const char *problem, const json_t *key)
{
    if (key == NULL)
        return NULL;
    json_t *rest = json_string(problem + strlen(KEY_PREFIX) + json_string_length(key));
    rest = with_placeholder(rest, "'hermes-dealer reshare ", key, " --from-key");
    return with_placeholder(rest, "'hermes-dealer restore BACKUP ", key, "'");
}

/* For each complaint, the first `problem` that has it, and all its `keys`. */
static json_t *group(const json_t *problems)
{
    json_t *groups = json_object(); /* which keeps their order */
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const char *problem = json_string_value(json_array_get(problems, i));
        json_t *key = key_of(problem);
        json_t *complaint = complaint_of(problem, key);
        const char *kind = complaint != NULL ? json_string_value(complaint) : problem;
        if (json_object_get(groups, kind) == NULL)
            (void)json_object_set_new(groups, kind,
                                      json_pack("{ss s[]}", "problem", problem, "keys"));
        (void)json_array_append_new(json_object_get(json_object_get(groups, kind), "keys"), key);
        json_decref(complaint);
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
    json_t *groups = group(problems);
    const char *complaint = NULL;
    json_t *members = NULL;
    json_object_foreach(groups, complaint, members)
    {
        const json_t *keys = json_object_get(members, "keys");
        if (json_array_size(keys) > 1)
            print_group(keys, complaint);
        else
            printf("  %s\n", json_string_value(json_object_get(members, "problem")));
    }
    json_decref(groups);
}
