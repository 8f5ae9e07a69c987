#include "dealer/cli/progress.h"

#include <stdio.h>
#include <unistd.h>

struct progress_bar progress_begin(bool is_wanted)
{
    return (struct progress_bar){.is_shown = is_wanted && isatty(STDERR_FILENO)};
}

/* Spaces cover the line before, since not every terminal knows escape sequences. */
void progress_show(struct progress_bar *progress, const char *activity, size_t done, size_t total)
{
    char line[80];
    if (!progress->is_shown)
        return;
    int len = snprintf(line, sizeof(line), "%s: %zu of %zu", activity, done, total);
    progress->width = len > progress->width ? len : progress->width;
    (void)fprintf(stderr, "\r%-*s", progress->width, line);
}

void progress_end(const struct progress_bar *progress)
{
    if (progress->width > 0)
        (void)fprintf(stderr, "\r%*s\r", progress->width, "");
}
