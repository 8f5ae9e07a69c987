/* The sizes of Ed25519. */
#pragma once

/* Of a scalar, and of a point. */
#define ED25519_LEN 32
#define ED25519_SIGNATURE_LEN 64
/* Every signer needs the whole message, in a client's frame of 32 KiB. */
#define ED25519_MESSAGE_MAX 30720
