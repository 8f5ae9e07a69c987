/* Loads that the nodes cannot keep up with. Each prints one JSON object. */
#ifndef BENCH_OVERLOAD_H
#define BENCH_OVERLOAD_H

/* All callers start at once, with no link open, and share the key files out. `paths` ends with
 * NULL. */
void overload_burst(unsigned callers, double seconds, char **paths);
/*
 * Signatures are asked for at this rate, whether or not earlier ones have ended. Those that end in
 * the second half of the time are counted, since by then the queues have filled. It then
 * stays until SIGTERM.
 */
void overload_arrivals(const char *path, double rate, unsigned callers, double seconds);

#endif
