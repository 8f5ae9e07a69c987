#include "dealer/activation/trial.h"

#include "config/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PREFIX "hermes-dealer: "

/* Returns an error number. The child takes the signals that its parent holds back. */
static int start_trial(const char *path, int messages, pid_t *child)
{
    char *words[] = {"hermes-dealer", "activate", "--check", "--system-conf", (char *)path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    (void)sigemptyset(&none);
    (void)posix_spawn_file_actions_init(&actions);
    (void)posix_spawnattr_init(&attributes);
    bool ready =
        posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
        posix_spawnattr_setsigmask(&attributes, &none) == 0 &&
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK) == 0 &&
        setenv("OPENSSL_CONF", path, 1) == 0;
    int cause = ready ? posix_spawn(child, "/proc/self/exe", &actions, &attributes, words, environ)
                      : ENOMEM;
    (void)posix_spawnattr_destroy(&attributes);
    (void)posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static bool judge(int status, struct buffer *said, struct error *err)
{
    if (WIFSIGNALED(status))
        return FAIL(err, ERROR_INTERNAL,
                    "a program that loaded the configuration ended with signal %d; check that "
                    "hermes.so was built for this OpenSSL",
                    WTERMSIG(status));
    if (WEXITSTATUS(status) == EXIT_SUCCESS)
        return true;
    put_u8(said, '\0');
    const char *message = said->failed ? NULL : strstr((const char *)said->data, PREFIX);
    message = message != NULL ? message + strlen(PREFIX) : "the trial failed; check the module";
    return FAIL(err, ERROR_ARGUMENT, "%.*s", (int)strcspn(message, "\n"), message);
}

static bool fail_to_start(int cause, struct error *err)
{
    return FAIL(err, ERROR_INTERNAL,
                "cannot start a process to try the configuration: %s; check that /proc is mounted",
                strerror(cause));
}

bool activation_try(const char *path, struct error *err)
{
    int ends[2];
    pid_t child = 0;
    int status = 0;
    struct buffer said = {0};
    (void)signal(SIGCHLD, SIG_DFL); /* if it were ignored, the child's status would be lost */
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_to_start(errno, err);
    int cause = start_trial(path, ends[1], &child);
    (void)close(ends[1]);
    bool heard = file_read_descriptor(ends[0], "the trial's messages", &said, err);
    (void)close(ends[0]);
    if (cause == 0 && waitpid(child, &status, 0) != child)
        cause = errno;
    bool ok = (cause == 0 || fail_to_start(cause, err)) && heard && judge(status, &said, err);
    buffer_free(&said);
    return ok;
}
