/*
 * OpenSSL merges sections of the same name, and keeps a setting's last value. So these lines reopen
 * the system's sections under whatever names they have, and give new sections names that are free.
 */
#include "dealer/activation/lines.h"

#include <stdio.h>
#include <string.h>

/* A second list leaves the system's own list in force, even one that it gains later. */
#define SECOND_LIST "providers.hermes"
#define SECTION_MAX 64

struct writer {
    const CONF *system;
    struct buffer *out;
    struct conf_provider hermes;
};

/* The names for what one kind of program reads. */
struct names {
    char start[SECTION_MAX];
    char providers[SECTION_MAX];
    char algorithms[SECTION_MAX];
};

static void put_string(struct buffer *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

static void put_escaped(struct buffer *out, const char *text)
{
    for (; *text != '\0'; text++) {
        if (strchr("$#\"'`\\", *text) != NULL)
            put_u8(out, '\\');
        put_bytes(out, text, 1);
    }
}

static void put_section(struct buffer *out, const char *name)
{
    put_string(out, "\n[");
    put_escaped(out, name);
    put_string(out, "]\n");
}

static void put_setting(struct buffer *out, const char *name, const char *value)
{
    put_string(out, name);
    put_string(out, " = ");
    put_escaped(out, value);
    put_string(out, "\n");
}

static const char *free_name(const CONF *system, const char *prefix, const char *stem,
                             char name[static SECTION_MAX])
{
    (void)snprintf(name, SECTION_MAX, "%s%s", prefix, stem);
    for (unsigned n = 2; conf_has_section(system, name); n++)
        (void)snprintf(name, SECTION_MAX, "%s%s_%u", prefix, stem, n);
    return name;
}

static struct names free_names(const CONF *system, const char *prefix)
{
    struct names names;
    free_name(system, prefix, "init", names.start);
    free_name(system, prefix, "providers", names.providers);
    free_name(system, prefix, "algorithms", names.algorithms);
    return names;
}

/* OpenSSL loads its default provider unasked only while no other is active. */
static bool relies_on_default(const CONF *system, const char *start)
{
    struct conf_provider provider;
    for (int i = 0; conf_provider_at(system, start, i, &provider); i++) {
        if (provider.is_active && !provider.is_hermes &&
            strcmp(provider.listed_by, SECOND_LIST) != 0)
            return false;
    }
    return true;
}

/* A query may have only one clause about the provider, so the system's own stays. */
static bool put_properties(const struct writer *writer, const char *start, struct error *err)
{
    char query[PROPERTIES_MAX];
    char clause[PROPERTIES_MAX];
    if (!conf_properties(writer->system, start, query))
        return FAIL(err, ERROR_UNSUPPORTED,
                    "the system's default_properties are too long; shorten them");
    put_string(writer->out, "# Keeps ordinary keys with the default provider.\n"
                            "default_properties = ");
    put_escaped(writer->out, query);
    if (!properties_find(query, "provider", clause))
        put_string(writer->out, query[0] != '\0' ? "," PREFER_OTHERS : PREFER_OTHERS);
    put_string(writer->out, "\n");
    return true;
}

static bool put_start(const struct writer *writer, const char *start, const struct names *names,
                      struct error *err)
{
    struct buffer *out = writer->out;
    const char *algorithms = conf_module_section(writer->system, start, "alg_section");
    put_section(out, start);
    /* First, or it would undo a fips=yes that a vendor's OpenSSL sets as it loads providers. */
    if (algorithms == NULL)
        put_setting(out, "alg_section", names->algorithms);
    put_setting(out, conf_has_section(writer->system, start) ? SECOND_LIST : "providers",
                names->providers);
    put_section(out, algorithms != NULL ? algorithms : names->algorithms);
    if (!put_properties(writer, start, err))
        return false;

    char section[SECTION_MAX];
    bool add_default = relies_on_default(writer->system, start);
    put_section(out, names->providers);
    if (add_default)
        put_setting(out, "default", free_name(writer->system, "", "default_sect", section));
    put_setting(out, writer->hermes.name, writer->hermes.section);
    if (add_default) {
        put_section(out, section);
        put_setting(out, "activate", "1");
    }
    return true;
}

static void put_default_section(const struct writer *writer, const char *openssl,
                                const char *nodejs)
{
    char none[SECTION_MAX];
    put_section(writer->out, "default");
    put_setting(writer->out, START_OPENSSL, openssl);
    put_setting(writer->out, START_NODEJS, nodejs);
    if (conf_value(writer->system, "default", "extensions") != NULL)
        return;
    put_string(writer->out,
               "# OpenSSL 4.0's 'x509 -req' would otherwise read the lines above as extensions.\n");
    put_setting(writer->out, "extensions", free_name(writer->system, "", "none", none));
    put_section(writer->out, none);
}

bool activation_put_lines(const CONF *system, const char *module, struct buffer *out,
                          struct error *err)
{
    char section[SECTION_MAX];
    struct writer writer = {
        system, out, {.name = "hermes", .section = free_name(system, "", "hermes_sect", section)}};
    struct names for_openssl = free_names(system, "");
    struct names for_nodejs = free_names(system, "nodejs_");
    const char *openssl = conf_value(system, "default", START_OPENSSL);
    const char *nodejs = conf_value(system, "default", START_NODEJS);
    if (!conf_find_hermes(system, openssl, &writer.hermes))
        (void)conf_find_hermes(system, nodejs, &writer.hermes);
    /* Node.js must not come under a policy that the system sets only for other programs. */
    if (nodejs == NULL)
        nodejs = openssl == NULL ? for_openssl.start : for_nodejs.start;
    if (openssl == NULL)
        openssl = for_openssl.start;

    put_default_section(&writer, openssl, nodejs);
    if (!put_start(&writer, openssl, &for_openssl, err) ||
        (strcmp(nodejs, openssl) != 0 && !put_start(&writer, nodejs, &for_nodejs, err)))
        return false;
    put_section(out, writer.hermes.section);
    put_setting(out, "module", module);
    put_setting(out, "activate", "1");
    return !out->failed || FAIL_MEMORY(err);
}

void activation_put_include(const char *path, struct buffer *out)
{
    put_string(out, ".include ");
    put_escaped(out, path);
    put_string(out, "\n");
}
