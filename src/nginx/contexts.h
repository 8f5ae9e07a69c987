/* Follows the handshakes of every SSL_CTX that http, stream and mail have made. */
#pragma once

#include "nginx/headers.h"

#include <stdbool.h>

/* Does nothing unless the Hermes provider is active. Logs the cause of a failure. */
bool contexts_hook(ngx_cycle_t *cycle);
