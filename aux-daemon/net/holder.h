/* Who holds a link, which gives the link its role, and who sent each message on it. */
#pragma once

#include "aux-daemon/net/connection_state.h"

/* Whose request a message is. */
struct sender {
    struct id pin;
    enum role role;
    bool is_shared_use;
    bool is_unchecked; /* it names another pin, whose proof was not looked at */
};

bool holder_gets_secrets(const struct connection *connection);
bool holder_is_dialler(const struct connection *connection);
/* These three look the holder up again, and return whether the link has one. */
bool holder_check_pin(struct connection *connection);
bool holder_check_attached(struct connection *connection);
bool holder_keep(struct connection *connection);
MUST_USE bool holder_find_sender(struct connection *connection, struct span bytes,
                                 struct sender *sender);
