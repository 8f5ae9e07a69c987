/* One line of progress on standard error, redrawn in place. Only a terminal gets it. */
#ifndef HERMES_DEALER_CLI_PROGRESS_H
#define HERMES_DEALER_CLI_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

struct progress_bar {
    bool is_shown;
    int width; /* of the longest line so far */
};

struct progress_bar progress_begin(bool is_wanted);
void progress_show(struct progress_bar *progress, const char *activity, size_t done, size_t total);
/* Erases the line. */
void progress_end(const struct progress_bar *progress);

#endif
