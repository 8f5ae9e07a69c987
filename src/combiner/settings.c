#include "combiner/settings.h"

#include <stdlib.h>

#define WAIT_MAX 600000

bool combiner_parse_wait(const char *text, const char *name, millis *wait, struct error *err)
{
    uint64_t number = (uint64_t)*wait;
    if (text != NULL && !number_parse(text, name, 1, WAIT_MAX, &number, err))
        return false;
    *wait = (millis)number;
    return true;
}

static bool read_variable(const char *name, millis *wait, struct error *err)
{
    const char *text = secure_getenv(name);
    return text == NULL || text[0] == '\0' || combiner_parse_wait(text, name, wait, err);
}

bool combiner_options_of_environment(struct combiner_options *options, struct error *err)
{
    *options = COMBINER_DEFAULTS;
    /* These hosts expect a token to block, and for a CA or a zone a failure costs more. */
    options->is_patient = true;
    return read_variable(TIMEOUT_VARIABLE, &options->timeout, err) &&
           read_variable(HEDGE_VARIABLE, &options->hedge, err);
}
