#include "dealer/activation/conf.h"

#include "crypto/context.h"

#include <ctype.h>
#include <openssl/err.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

CONF *conf_parse(struct span text, const char *name, struct error *err)
{
    long line = 0;
    CONF *conf = NCONF_new_ex(crypto_context(), NULL);
    BIO *source = BIO_new_mem_buf(text.len > 0 ? (const void *)text.data : "", (int)text.len);
    bool ok = ((conf != NULL && source != NULL) || FAIL_MEMORY(err)) &&
              (NCONF_load_bio(conf, source, &line) > 0 ||
               FAIL(err, ERROR_MALFORMED,
                    "%s has a syntax error on line %ld, counting included lines; correct it", name,
                    line));
    BIO_free(source);
    ERR_clear_error();
    if (ok)
        return conf;
    NCONF_free(conf);
    return NULL;
}

bool conf_has_section(const CONF *conf, const char *section)
{
    return section != NULL && NCONF_get_section(conf, section) != NULL;
}

const CONF_VALUE *conf_entry(const CONF *conf, const char *section, int at)
{
    const STACK_OF(CONF_VALUE) *entries = section != NULL ? NCONF_get_section(conf, section) : NULL;
    return at < sk_CONF_VALUE_num(entries) ? sk_CONF_VALUE_value(entries, at) : NULL;
}

const char *conf_value(const CONF *conf, const char *section, const char *name)
{
    const CONF_VALUE *entry = NULL;
    for (int i = 0; (entry = conf_entry(conf, section, i)) != NULL; i++) {
        if (strcmp(entry->name, name) == 0)
            return entry->value;
    }
    return NULL;
}

bool conf_is_module(const CONF_VALUE *entry, const char *module)
{
    size_t len = strcspn(entry->name, ".");
    return len == strlen(module) && strncmp(entry->name, module, len) == 0;
}

const char *conf_module_section(const CONF *conf, const char *start, const char *module)
{
    const char *section = NULL;
    const CONF_VALUE *entry = NULL;
    for (int i = 0; (entry = conf_entry(conf, start, i)) != NULL; i++) {
        if (conf_is_module(entry, module))
            section = entry->value;
    }
    return section;
}

static bool is_on(const char *value)
{
    static const char *const off[] = {"0", "n", "no", "false", "off"};
    for (size_t i = 0; value != NULL && i < COUNT_OF(off); i++) {
        if (strcasecmp(value, off[i]) == 0)
            return false;
    }
    return value != NULL;
}

static const char *after(const char *separator, const char *whole)
{
    return separator != NULL ? separator + 1 : whole;
}

static struct conf_provider describe(const CONF *conf, const CONF_VALUE *list,
                                     const CONF_VALUE *entry)
{
    const char *identity = conf_value(conf, entry->value, "identity");
    const char *module = conf_value(conf, entry->value, "module");
    const char *name = identity != NULL ? identity : after(strchr(entry->name, '.'), entry->name);
    const char *file = module != NULL ? after(strrchr(module, '/'), module) : "";
    return (struct conf_provider){
        .name = name,
        .section = entry->value,
        .listed_by = list->name,
        .is_active = is_on(conf_value(conf, entry->value, "activate")),
        .is_hermes = strcmp(name, "hermes") == 0 || strcmp(file, "hermes.so") == 0,
    };
}

bool conf_provider_at(const CONF *conf, const char *start, int at, struct conf_provider *provider)
{
    const CONF_VALUE *list = NULL;
    for (int i = 0; (list = conf_entry(conf, start, i)) != NULL; i++) {
        const char *section = conf_is_module(list, "providers") ? list->value : NULL;
        const CONF_VALUE *entry = NULL;
        for (int j = 0; (entry = conf_entry(conf, section, j)) != NULL; j++) {
            if (at-- == 0) {
                *provider = describe(conf, list, entry);
                return true;
            }
        }
    }
    return false;
}

bool conf_find_hermes(const CONF *conf, const char *start, struct conf_provider *provider)
{
    struct conf_provider each;
    for (int i = 0; conf_provider_at(conf, start, i, &each); i++) {
        if (each.is_hermes) {
            *provider = each;
            return true;
        }
    }
    return false;
}

bool conf_properties(const CONF *conf, const char *start, char query[static PROPERTIES_MAX])
{
    const char *given = "";
    bool fips_mode = false;
    const CONF_VALUE *entry = NULL;
    for (int i = 0; (entry = conf_entry(conf, start, i)) != NULL; i++) {
        const char *section = conf_is_module(entry, "alg_section") ? entry->value : NULL;
        const CONF_VALUE *setting = NULL;
        for (int j = 0; (setting = conf_entry(conf, section, j)) != NULL; j++) {
            if (strcmp(setting->name, "fips_mode") == 0)
                fips_mode = is_on(setting->value);
            if (strcmp(setting->name, "default_properties") == 0) {
                given = setting->value;
                fips_mode = false; /* OpenSSL replaces all that was set before */
            }
        }
    }
    char clause[PROPERTIES_MAX];
    bool add_fips = fips_mode && !properties_find(given, "fips", clause);
    return snprintf(query, PROPERTIES_MAX, "%s%s%s", given, add_fips && given[0] != '\0' ? "," : "",
                    add_fips ? "fips=yes" : "") < PROPERTIES_MAX;
}

bool conf_is_fips(const CONF *conf)
{
    char query[PROPERTIES_MAX];
    char clause[PROPERTIES_MAX];
    (void)conf_properties(conf, conf_value(conf, "default", START_OPENSSL), query);
    (void)properties_find(query, "fips", clause);
    return strcmp(clause, "fips=yes") == 0 || strcmp(clause, "fips") == 0 ||
           strcmp(clause, "fips!=no") == 0;
}

bool properties_next(const char **query, char clause[static PROPERTIES_MAX])
{
    size_t len = 0;
    const char *at = *query + strspn(*query, ", \t");
    for (; *at != '\0' && *at != ','; at++) {
        if (strchr(" \t\"'", *at) == NULL && len + 1 < PROPERTIES_MAX)
            clause[len++] = (char)tolower((unsigned char)*at);
    }
    clause[len] = '\0';
    *query = at;
    return len > 0;
}

bool clause_is_about(const char *clause, const char *property)
{
    const char *name = clause + strspn(clause, "?-");
    size_t len = strcspn(name, "!=");
    return len == strlen(property) && strncmp(name, property, len) == 0;
}

bool properties_find(const char *query, const char *property, char clause[static PROPERTIES_MAX])
{
    while (properties_next(&query, clause)) {
        if (clause_is_about(clause, property))
            return true;
    }
    return false;
}
