#include "dealer/activation/lines.h"
#include "dealer/activation/module.h"
#include "dealer/activation/system_file.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/commands/commands.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char heading[] =
    "# Adds Hermes to the system's OpenSSL configuration. Point OPENSSL_CONF at this file.\n";

/* Output that is sent to the system's file must not include itself. */
static bool is_worth_including(const struct system_file *system)
{
    struct stat file;
    struct stat output;
    if (stat(system->path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    return fstat(STDOUT_FILENO, &output) != 0 || output.st_dev != file.st_dev ||
           output.st_ino != file.st_ino;
}

static bool compose(const struct system_file *system, const char *module, struct buffer *text,
                    struct error *err)
{
    put_bytes(text, heading, strlen(heading));
    if (is_worth_including(system))
        activation_put_include(system->path, text);
    if (!activation_put_lines(system->conf, module, text, err))
        return false;
    CONF *parsed = conf_parse(buffer_span(text), "the result", err);
    bool ok = parsed != NULL || FAIL_IN(err, "OpenSSL cannot include %s", system->path);
    NCONF_free(parsed);
    put_u8(text, '\0');
    return ok && (!text->failed || FAIL_MEMORY(err));
}

int command_openssl_conf(const struct arguments *arguments, struct error *err)
{
    char module[PATH_MAX];
    struct system_file system = {0};
    struct buffer text = {0};
    bool ok = module_choose(arguments, module, err) && system_file_read(&system, arguments, err) &&
              system_file_parse(&system, err) && compose(&system, module, &text, err);
    if (ok && access(module, R_OK) != 0)
        output_note("warning: %s does not exist here, and OpenSSL ignores a wrong path in silence",
                    module);
    if (ok) {
        result_text("module", module);
        result_text("conf", (const char *)text.data);
        (void)fputs((const char *)text.data, stdout);
    }
    buffer_free(&text);
    system_file_free(&system);
    return exit_status(ok);
}
