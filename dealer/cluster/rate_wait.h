/* check signs several times in a row, which can be more than a key file's rate allows. */
#pragma once

#include <stdbool.h>

/* Call it after a refusal for the rate, with a count that starts at 0. True means "try again". */
bool rate_wait(unsigned *waits);
