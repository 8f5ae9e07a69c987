#include "dealer/cli/progress.h"

#include <stdio.h>
#include <unistd.h>

struct meter meter_begin(bool is_wanted)
{
    return (struct meter){.is_shown = is_wanted && isatty(STDERR_FILENO)};
}

/* Spaces cover the line before, since not every terminal knows escape sequences. */
void meter_show(struct meter *meter, const char *activity, size_t done, size_t total)
{
    char line[80];
    if (!meter->is_shown)
        return;
    int len = snprintf(line, sizeof(line), "%s: %zu of %zu", activity, done, total);
    meter->width = len > meter->width ? len : meter->width;
    (void)fprintf(stderr, "\r%-*s", meter->width, line);
}

void meter_end(const struct meter *meter)
{
    if (meter->width > 0)
        (void)fprintf(stderr, "\r%*s\r", meter->width, "");
}
