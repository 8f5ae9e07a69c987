/* Moves a server's TLS handshake into jobs, one for each flight. */
#pragma once

#include "nginx/headers.h"

/* Call it as the handshake starts, before OpenSSL has read anything. */
void handshake_take_over(ngx_connection_t *connection);
