#include "dealer/activation/losses.h"

#include <stdio.h>
#include <string.h>

/* The longest chain that OpenSSL follows is from [ca] to its extensions and their lists. */
#define DEPTH_MAX 4

struct comparison {
    const CONF *system;
    const CONF *used;
    struct losses *losses;
};

static void add(struct losses *losses, const char *kind, const char *name)
{
    size_t len = strlen(losses->names);
    if (++losses->count <= LOSSES_NAMED)
        (void)snprintf(losses->names + len, sizeof(losses->names) - len, "%s%s%.60s",
                       len > 0 ? ", " : "", kind, name);
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static void compare_entry(const struct comparison *both, const CONF_VALUE *entry,
                          const char *used_section, unsigned depth)
{
    const char *used = conf_value(both->used, used_section, entry->name);
    /* "default" is a common value, as in default_md, and there it names no section. */
    if (depth < DEPTH_MAX && strcmp(entry->value, "default") != 0 &&
        conf_has_section(both->system, entry->value)) {
        const CONF_VALUE *inner = NULL;
        for (int i = 0; (inner = conf_entry(both->system, entry->value, i)) != NULL; i++)
            compare_entry(both, inner, used, depth + 1);
    } else if (used == NULL || strcmp(used, entry->value) != 0) {
        add(both->losses, "", entry->name);
    }
}

static bool activates(const CONF *conf, const char *start, const char *name)
{
    struct conf_provider provider;
    for (int i = 0; conf_provider_at(conf, start, i, &provider); i++) {
        if (provider.is_active && strcmp(provider.name, name) == 0)
            return true;
    }
    return false;
}

static void compare_providers(const struct comparison *both, const char *system, const char *used)
{
    struct conf_provider provider;
    for (int i = 0; conf_provider_at(both->system, system, i, &provider); i++) {
        if (provider.is_active && !provider.is_hermes &&
            !activates(both->used, used, provider.name))
            add(both->losses, "provider ", provider.name);
    }
}

static bool has_clause(const char *query, const char *wanted)
{
    char clause[PROPERTIES_MAX];
    while (properties_next(&query, clause)) {
        if (strcmp(clause, wanted) == 0)
            return true;
    }
    return false;
}

static void compare_algorithms(const struct comparison *both, const char *system, const char *used)
{
    char wanted[PROPERTIES_MAX];
    char found[PROPERTIES_MAX];
    char clause[PROPERTIES_MAX];
    (void)conf_properties(both->system, system, wanted);
    (void)conf_properties(both->used, used, found);
    for (const char *rest = wanted; properties_next(&rest, clause);) {
        if (strcmp(clause, PREFER_OTHERS) != 0 && !has_clause(found, clause))
            add(both->losses, "property ", clause);
    }
    const char *section = conf_module_section(both->system, system, "alg_section");
    const CONF_VALUE *entry = NULL;
    for (int i = 0; (entry = conf_entry(both->system, section, i)) != NULL; i++) {
        if (strcmp(entry->name, "default_properties") != 0 && strcmp(entry->name, "fips_mode") != 0)
            compare_entry(both, entry, conf_module_section(both->used, used, "alg_section"), 1);
    }
}

static void compare_start(const struct comparison *both, const char *program)
{
    const char *system = conf_value(both->system, "default", program);
    const char *used = conf_value(both->used, "default", program);
    const CONF_VALUE *entry = NULL;
    compare_algorithms(both, system, used);
    compare_providers(both, system, used);
    for (int i = 0; (entry = conf_entry(both->system, system, i)) != NULL; i++) {
        if (!conf_is_module(entry, "providers") && !conf_is_module(entry, "alg_section"))
            compare_entry(both, entry, used, 0);
    }
}

void losses_find(const CONF *system, const CONF *used, struct losses *losses)
{
    static const char *const commands[] = {"req", "ca", "tsa"};
    const struct comparison both = {system, used, losses};
    compare_start(&both, START_OPENSSL);
    compare_start(&both, START_NODEJS);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const CONF_VALUE *entry = NULL;
        for (int j = 0; (entry = conf_entry(system, commands[i], j)) != NULL; j++)
            compare_entry(&both, entry, commands[i], 0);
    }
}
