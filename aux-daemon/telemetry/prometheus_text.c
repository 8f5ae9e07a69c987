#include "aux-daemon/telemetry/prometheus_text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LINE_SIZE 512

void put_metric_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
    char lines[LINE_SIZE];
    (void)snprintf(lines, sizeof(lines), "# HELP hermes_%s %s\n# TYPE hermes_%s %s\n", name, help,
                   name, type);
    put_bytes(out, lines, strlen(lines));
}

void put_sample(struct buffer *out, const char *name, double value, const char *labels_format, ...)
{
    char labels[LINE_SIZE / 2];
    char line[LINE_SIZE];
    va_list args;
    va_start(args, labels_format);
    bool any = vsnprintf(labels, sizeof(labels), labels_format, args) > 0;
    va_end(args);
    (void)snprintf(line, sizeof(line), "hermes_%s%s%s%s %.15g\n", name, any ? "{" : "", labels,
                   any ? "}" : "", value);
    put_bytes(out, line, strlen(line));
}

void put_gauge(struct buffer *out, const char *name, double value, const char *help)
{
    put_metric_heading(out, name, "gauge", help);
    put_sample(out, name, value, "%s", "");
}
