/* One line of progress on standard error, redrawn in place. Only a terminal gets it. */
#ifndef HERMES_DEALER_CLI_PROGRESS_H
#define HERMES_DEALER_CLI_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

struct meter {
    bool is_shown;
    int width; /* of the longest line so far */
};

struct meter meter_begin(bool is_wanted);
void meter_show(struct meter *meter, const char *activity, size_t done, size_t total);
/* Erases the line. */
void meter_end(const struct meter *meter);

#endif
