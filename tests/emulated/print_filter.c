/* Prints the node's seccomp filter for this architecture, since QEMU will not load one. */
#include "aux-daemon/sandbox/sandbox.h"

#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

/* The level of libseccomp's API that has every action and attribute that the node uses. */
#define KERNEL_FEATURES 3

int __wrap_seccomp_load(scmp_filter_ctx filter);

int __wrap_seccomp_load(scmp_filter_ctx filter)
{
    return seccomp_export_pfc(filter, STDOUT_FILENO);
}

int main(void)
{
    return seccomp_api_set(KERNEL_FEATURES) == 0 && sandbox_filter_calls() == 0 ? EXIT_SUCCESS
                                                                                : EXIT_FAILURE;
}
