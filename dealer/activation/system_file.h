/* The system's openssl.cnf, taken apart into its own text and what 'activate' added. */
#pragma once

#include "dealer/activation/conf.h"
#include "dealer/cli/flags.h"

#include <limits.h>

/* Starts as {0}. */
struct system_file {
    char path[PATH_MAX];    /* absolute */
    bool exists;            /* only the default file may be absent */
    struct buffer text;     /* all of it */
    struct buffer own;      /* without Hermes's lines and the settings that follow them */
    struct buffer settings; /* those settings */
    bool adjoins;           /* no blank line parts `own` from Hermes's lines */
    CONF *conf;             /* `own`, after system_file_parse */
};

/* The file that --system-conf names, or else the one that OpenSSL reads without OPENSSL_CONF. */
MUST_USE bool system_file_read(struct system_file *file, const struct arguments *arguments,
                               struct error *err);
MUST_USE bool system_file_parse(struct system_file *file, struct error *err);
/* Appends the file's text with `lines` as Hermes's, at its end. */
void system_file_put_with(const struct system_file *file, struct span lines, struct buffer *out);
void system_file_free(struct system_file *file);
