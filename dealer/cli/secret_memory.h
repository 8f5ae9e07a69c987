/* Keeps a whole private key from other processes, swap and core dumps while the dealer has it. */
#pragma once

#include "dealer/cli/flags.h"

typedef int command_function(const struct arguments *arguments, struct error *err);

/* Runs a command with its stack, its buffers and OpenSSL's memory in secret pages. */
int run_in_secret_memory(command_function *command, const struct arguments *arguments,
                         struct error *err);
