#include "hermes/aux-daemon/log.h"

#include "hermes/config/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define REFUSAL_BURST 50
#define REFUSAL_INTERVAL 200

/* Returns false if the line must be dropped. Otherwise says how many were before it. */
static bool ration_refusal(unsigned long *dropped_before)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static millis paid_until;
    static unsigned long dropped;
    millis now = clock_monotonic();
    (void)pthread_mutex_lock(&lock);
    bool allowed = paid_until <= now + (millis)REFUSAL_BURST * REFUSAL_INTERVAL;
    if (allowed)
        paid_until = latest(paid_until, now) + REFUSAL_INTERVAL;
    *dropped_before = dropped;
    dropped = allowed ? 0 : dropped + 1;
    (void)pthread_mutex_unlock(&lock);
    return allowed;
}

void log_line(enum log_level level, const char *format, ...)
{
    unsigned long dropped = 0;
    if (level == LOG_LEVEL_REFUSAL && !ration_refusal(&dropped))
        return;
    char text[2 * ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    for (char *c = text; *c != '\0'; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    }

    char note[64] = "";
    char line[sizeof(text) + sizeof(note) + 32];
    if (dropped > 0)
        (void)snprintf(note, sizeof(note), " (and %lu more refusals not shown)", dropped);
    (void)snprintf(line, sizeof(line), "hermes-auxd: %s%s%s\n",
                   level == LOG_LEVEL_WARNING ? "warning: " : "", text, note);
    /* One write, so that lines from different threads never mix. A lost line stops nothing. */
    bool written = file_write_all(STDERR_FILENO, (struct span){(uint8_t *)line, strlen(line)});
    (void)written;
}
