/*
 * Lets a host with an event loop pause many OpenSSL async jobs on a few descriptors. It is all that
 * ngx_hermes_module.so and hermes.so know of each other, and they may be of different versions.
 *
 * The host puts a `struct hosted_job` into the job's wait context:
 *
 *     ASYNC_WAIT_CTX_set_wait_fd(context, HOSTED_JOB_KEY, -1, &hosted_job, NULL);
 *
 * A provider that finds it there adds no descriptor to the context. One that does not look for it
 * adds its own, which the host must then watch as usual. The host must use Hermes keys from one
 * thread only, and must resume every job that it has paused.
 */
#pragma once

#include <stdbool.h>

/* OpenSSL only compares the key. A changed interface takes a new one. */
#define HOSTED_JOB_KEY ((const void *)0x48524d01)

/* It lasts as long as the process. None of these may call the provider or resume a job. */
struct event_host {
    /* Until `unwatch`, calls `on_ready` outside any job for as long as `fd` is readable. */
    bool (*watch)(int fd, void (*on_ready)(void *argument), void *argument);
    void (*unwatch)(int fd);
    /* Resumes the job soon. It may be called from inside a job, this one included. */
    void (*wake)(void *job);
};

struct hosted_job {
    const struct event_host *host;
    void *job;
};
