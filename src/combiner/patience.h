/*
 * How long an operation that blocks its thread may wait for nodes that are failing. The thread
 * serves other keys too, so all such waits draw on one allowance: a whole time-out at first, and
 * then a twelfth of the time that passes. An operation that gets a result costs nothing.
 */
#pragma once

#include "combiner/operation.h"

/* `is_promising`: enough nodes that are not known to be silent have been asked. */
millis patience_for(const struct key_operation *op, bool is_promising);
/* For an operation that the nodes refuse at once, but may serve in a moment. */
millis patience_for_refusals(const struct key_operation *op);
/* Charges the wait of an operation that has failed with this code, if it timed out. */
void patience_note_failure(const struct key_operation *op, enum error_code code);
