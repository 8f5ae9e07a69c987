/*
 * Lets background arithmetic give way to requests. A thread that is woken on a busy core may
 * otherwise wait for the rest of a time slice, which is many times as long as an ECDSA request.
 */
#pragma once

/* From now on, yield_if_due has an effect on this thread. */
void yield_enable(void);
/* Call it every few microseconds of work. Its timing depends on nothing but the clock. */
void yield_if_due(void);
