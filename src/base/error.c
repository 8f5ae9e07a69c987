#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *err, enum error_code code, const char *format, ...)
{
    struct error fresh = {.code = code}; /* an argument may point into the old text */
    va_list args;
    va_start(args, format);
    (void)vsnprintf(fresh.text, sizeof(fresh.text), format, args);
    va_end(args);
    *err = fresh;
}

void error_prefix(struct error *err, const char *format, ...)
{
    char context[ERROR_TEXT_MAX / 2]; /* so that a long path cannot crowd out the cause */
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context, sizeof(context), format, args);
    va_end(args);
    error_set(err, err->code, "%s: %s", context, err->text);
}

void error_append(struct error *err, const char *format, ...)
{
    size_t used = strlen(err->text);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->text + used, sizeof(err->text) - used, format, args);
    va_end(args);
}
