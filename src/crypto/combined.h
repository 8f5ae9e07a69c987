/* The verdict on the nodes' answers. A failed allocation must never get a node blamed. */
#ifndef HERMES_CRYPTO_COMBINED_H
#define HERMES_CRYPTO_COMBINED_H

enum combined {
    COMBINED_OK,
    COMBINED_WRONG,     /* the check ran to its end, and the answers fail it */
    COMBINED_NO_MEMORY, /* the check did not finish; the output buffer may have failed too */
};

#endif
