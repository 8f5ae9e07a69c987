/*
 * Mutual TLS 1.3 between Ed25519 keys. The handshake proves that the peer holds some key and
 * accepts any; whoever owns the link then compares that key with a pin. See "Channels" in
 * docs/protocols.md.
 */
#pragma once

#include "crypto/identity.h"

/* For both dialling and accepting. Free it with SSL_CTX_free. */
SSL_CTX *tls_context_new(const struct identity *identity, struct error *err);
/* A connection that dials as this identity, from a context that the whole process shares. */
SSL *tls_client_new(const struct identity *identity);
MUST_USE bool tls_peer_pin(const SSL *ssl, struct id *pin);
/* Version 0.1.0 neither offers nor chooses an application protocol. */
bool tls_speaks_v2(const SSL *ssl);
