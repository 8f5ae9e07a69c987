/* Reads only what a command's focus needs. See "Lookups" in docs/protocols.md. */
#pragma once

#include "dealer/cluster/session.h"

/* Brings the survey up to date for the focus. If it cannot, it drops the focus and fails. */
MUST_USE bool lookup_focus(struct cluster *cluster);
void lookup_forget(struct cluster *cluster);
