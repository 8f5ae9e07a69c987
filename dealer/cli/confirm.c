#include "dealer/cli/confirm.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool confirm(const struct arguments *arguments, const char *question, struct error *err)
{
    char answer[16];
    if (fflush(stdout) != 0)
        return FAIL(err, ERROR_FILE, "cannot write to standard output: %s; check where it leads",
                    strerror(errno));
    if (has_flag(arguments, FLAG_YES))
        return true;
    (void)fprintf(stderr, "%s [y/N] ", question);
    bool has_answer = fgets(answer, sizeof(answer), stdin) != NULL;
    if (!has_answer || !isatty(STDIN_FILENO))
        (void)fputc('\n', stderr);
    answer[has_answer ? strcspn(answer, "\r\n") : 0] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0 ||
           FAIL(err, ERROR_DENIED,
                "not confirmed, so nothing was changed; answer y, or pass --yes");
}
