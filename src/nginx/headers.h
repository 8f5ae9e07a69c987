/* nginx's headers, which must come before any other and in this order. */
#pragma once

#include <ngx_config.h>

#include <ngx_core.h>

#include <ngx_event.h>

#if !(NGX_OPENSSL) || OPENSSL_VERSION_NUMBER < 0x30000000L
#error "Configure nginx with OpenSSL 3.0 or later, for example by --with-http_ssl_module."
#endif
