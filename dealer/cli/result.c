#include "dealer/cli/result.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static json_t *fields; /* NULL without --json */
static bool is_incomplete;
static int real_output = -1;

void result_set(const char *field, json_t *value)
{
    if (json_object_set_new(fields, field, value) != 0)
        is_incomplete = true;
}

void result_append(const char *field, json_t *value)
{
    if (json_object_get(fields, field) == NULL)
        result_set(field, json_array());
    if (json_array_append_new(json_object_get(fields, field), value) != 0)
        is_incomplete = true;
}

void result_text(const char *field, const char *text)
{
    result_set(field, json_of_text(text));
}

void result_number(const char *field, uint64_t number)
{
    result_set(field, json_integer((json_int_t)number));
}

void result_warn(const struct error *warning)
{
    printf("warn  %s\n", warning->text);
    result_append("warnings", json_of_text(warning->text));
}

void result_changed(bool changed)
{
    result_set("changed", json_boolean(changed));
}

void result_unchanged(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)fputs("Nothing to do: ", stdout);
    (void)vprintf(format, args);
    puts(".");
    va_end(args);
    if (json_object_get(fields, "changed") == NULL)
        result_changed(false);
}

void result_key(const char *name, const struct epoch *epoch, const struct roster *roster,
                node_set holders)
{
    result_text("key", name);
    result_text("mode", epoch->scheme->name);
    result_number("threshold", epoch->threshold);
    result_number("epoch", epoch->number);
    result_set("nodes", json_of_nodes(roster, holders));
}

json_t *json_of_text(const char *text)
{
    json_t *value = json_string(text);
    char *ascii = value == NULL ? strdup(text) : NULL;
    if (ascii == NULL)
        return value;
    for (char *c = ascii; *c != '\0'; c++) {
        if ((unsigned char)*c > 0x7f)
            *c = '?';
    }
    value = json_string(ascii);
    free(ascii);
    return value;
}

json_t *json_of_nodes(const struct roster *roster, node_set nodes)
{
    json_t *names = json_array();
    FOR_EACH_NODE (i, nodes & roster->nodes) {
        if (json_array_append_new(names, json_string(roster->node[i].name)) != 0)
            is_incomplete = true;
    }
    return names;
}

/* Moving the descriptor means that no line of text, wherever it is printed, can spoil the JSON. */
bool result_begin(struct error *err)
{
    real_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (real_output < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return FAIL(err, ERROR_FILE, "--json needs standard output and standard error: %s",
                    strerror(errno));
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    fields = json_object();
    return fields != NULL || FAIL_MEMORY(err);
}

bool result_end(bool is_changing, const struct error *failure)
{
    result_set("ok", json_boolean(failure == NULL));
    if (failure != NULL)
        result_text("error", failure->text);
    else if (is_changing && json_object_get(fields, "changed") == NULL)
        result_changed(true);
    (void)fflush(stdout);
    clearerr(stdout);
    errno = ENOMEM;
    bool ok = !is_incomplete && dup2(real_output, STDOUT_FILENO) >= 0 &&
              json_dumpf(fields, stdout, JSON_INDENT(2)) == 0 && putchar('\n') != EOF;
    json_decref(fields);
    fields = NULL;
    return ok;
}
