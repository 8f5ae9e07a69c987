/*
 * A member's part in making a batch of presignatures. Rounds 1 to 6 are the arithmetic's, and in
 * round 7 the signers tell the leader that they have the batch. The leader's round 1 to each signer
 * starts with the tickets' tags. See "Presigning" in docs/protocols.md.
 */
#pragma once

#include "node/runs/run.h"

extern const struct run_protocol presign_protocol;
