#include "aux-daemon/log.h"

#include "aux-daemon/telemetry/ration.h"
#include "config/file.h"
#include "node/roles.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TEXT_SIZE (2 * ERROR_TEXT_MAX)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ration refusals = {.each = {.burst = 50, .interval = 200},
                                 .all = {.burst = 200, .interval = 100}};
static _Thread_local const struct id *current_peer;

void log_set_peer(const struct id *pin, bool is_stranger)
{
    static const struct id strangers;
    current_peer = pin != NULL && is_stranger ? &strangers : pin;
}

static void write_line(const char *prefix, const char *text, unsigned long left_out)
{
    char note[64] = "";
    char line[TEXT_SIZE + sizeof(note) + 32];
    if (left_out > 0)
        (void)snprintf(note, sizeof(note), " (and %lu more refusals not shown)", left_out);
    (void)snprintf(line, sizeof(line), "hermes-auxd: %s%s%s\n", prefix, text, note);
    /* One write, so that lines from different threads never mix. A lost line stops nothing. */
    bool written = file_write_all(STDERR_FILENO, (struct span){(uint8_t *)line, strlen(line)});
    (void)written;
}

/* Writes the last line that was left out, which names the peer, with the count of the others. */
static bool write_count(const struct ration_account *account)
{
    write_line("", account->text, account->left_out - 1);
    return true;
}

/* Returns false if the line must be left out. Otherwise says how many of its peer's were. */
static bool admit(const char *text, unsigned long *left_out)
{
    (void)pthread_mutex_lock(&lock);
    struct ration_account *account = ration_admit(
        &refusals, &(struct ration_line){.pin = current_peer, .text = text}, clock_monotonic());
    if (account != NULL) {
        *left_out = account->left_out;
        account->left_out = 0;
    }
    (void)pthread_mutex_unlock(&lock);
    return account != NULL;
}

void log_line(enum log_level level, const char *format, ...)
{
    char text[TEXT_SIZE];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    for (char *c = text; *c != '\0'; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    }
    unsigned long left_out = 0;
    if (level != LOG_LEVEL_REFUSAL || admit(text, &left_out))
        write_line(level == LOG_LEVEL_WARNING ? "warning: " : "", text, left_out);
}

void log_refused_request(struct keyring *ring, const struct id *pin, const char *address,
                         const struct error *why, char name[static PEER_NAME_SIZE])
{
    keyring_lock(ring);
    keyring_describe(ring, pin, name);
    log_set_peer(pin, keyring_role(ring, pin) == ROLE_UNKNOWN);
    keyring_unlock(ring);
    log_line(LOG_LEVEL_REFUSAL, "refused %s at %s: %s", name, address, why->text);
    log_set_peer(NULL, false);
}

void log_tick(void)
{
    (void)pthread_mutex_lock(&lock);
    ration_tick(&refusals, write_count, clock_monotonic());
    (void)pthread_mutex_unlock(&lock);
}

void log_end(void)
{
    (void)pthread_mutex_lock(&lock);
    ration_end(&refusals, write_count);
    (void)pthread_mutex_unlock(&lock);
}
