#include "dealer/commands/commands.h"

int command_restore(const struct arguments *arguments, struct error *err)
{
    (void)arguments;
    return exit_status(FAIL(err, ERROR_UNSUPPORTED, "this version cannot do that"));
}
