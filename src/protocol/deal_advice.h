/* The advice for a key that only a new deal can help. Nodes and the dealer both give it. */
#pragma once

/*
 * A generated key has no original, and nothing in its entry says that it was generated. So the
 * advice must hold either way. `name` is a string literal, such as "%s".
 */
#define DEAL_AGAIN(name)                                                                           \
    "run 'hermes-dealer restore' with a backup or, if the key was split from a file, "             \
    "'hermes-dealer reshare " name " --from-key FILE'"
