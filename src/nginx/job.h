/* Runs a step of a connection in an OpenSSL async job, which the provider can pause. */
#pragma once

#include "nginx/headers.h"

#include <stdbool.h>

typedef ngx_int_t job_step(ngx_connection_t *connection);
typedef void job_done(ngx_connection_t *connection, ngx_int_t result);

/*
 * Calls `step` inside a job and then `done` outside it, before returning unless the job pauses.
 * The connection must live until then. Calls neither, and returns false, if there is no job to
 * have.
 */
bool job_run(ngx_connection_t *connection, job_step *step, job_done *done);

/*
 * For a step that is about to use a Hermes key. A provider that gives each job a descriptor also
 * gives it links of its own, so with such a provider this pauses while too many others are waiting.
 */
void job_wait_for_turn(void);
