/* The first steps of a link to a peer, whether it is the present one or its successor. */
#pragma once

#include "node/state.h"

struct dialled_link dial_peer(struct node *node, unsigned index);
/* Sends the link's cookie, and echoes every cookie that came from someone with this peer's key. */
void dial_greet(struct node *node, unsigned index, struct dialled_link *link);
