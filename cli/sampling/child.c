#include "cli/sampling/child.h"

#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/util/alloc.h"
#include "lib/util/cleanup.h"
#include "lib/util/error.h"

enum {
    STATUS_NOT_RUN = 127
};

static bool is_executable(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && eaccess(path, X_OK) == 0;
}

/* So that a mistyped command is refused before the database is touched. */
static int check_command(const char *name)
{
    if (strchr(name, '/')) {
        if (access(name, F_OK) < 0)
            return fail_errno("cannot run %s: %m; check the path", name);
        return is_executable(name)
                   ? 0
                   : fail(EACCES, "cannot run %s: it is not an executable file; try chmod +x",
                          name);
    }
    _cleanup_free_ char *folders = xstrdup(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        _cleanup_free_ char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
        if (is_executable(path))
            return 0;
    }
    return fail(ENOENT, "cannot run %s: it is not in PATH; give its path, as in ./%s", name, name);
}

static _Noreturn void wait_then_exec(int channel, char **argv)
{
    char go;
    if (read(channel, &go, 1) == 1) {
        execvp(argv[0], argv);
        int error = errno;
        send(channel, &error, sizeof(error), MSG_NOSIGNAL);
    }
    _exit(STATUS_NOT_RUN);
}

int child_fork(struct child *child, char **argv)
{
    TRY(check_command(argv[0]));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot start %s: %m", argv[0]);
    _cleanup_close_ int ours = ends[0];
    _cleanup_close_ int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno("cannot start %s: %m", argv[0]);
    if (pid == 0) {
        close(ours);
        wait_then_exec(theirs, argv);
    }
    /* If our parent left it ignored, the exit status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    *child = (struct child){pid, TAKE_FD(ours), argv[0]};
    return 0;
}

int child_release(struct child *child)
{
    _cleanup_close_ int channel = TAKE_FD(child->channel);
    int error;
    if (send(channel, "", 1, MSG_NOSIGNAL) < 0)
        return fail_errno("%s ended before it could start", child->name);
    if (read(channel, &error, sizeof(error)) != sizeof(error))
        return 0;
    child_wait(child);
    return fail(error, "cannot run %s: %s%s", child->name, strerror(error),
                error == ENOENT ? "; its interpreter or loader is missing" : "");
}

int child_wait(struct child *child)
{
    int status = 0;
    waitpid(child->pid, &status, 0);
    child->pid = 0;
    return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

void child_deinit(struct child *child)
{
    if (!child->pid || child->channel < 0)
        return;
    shutdown(child->channel, SHUT_RDWR);
    close(TAKE_FD(child->channel));
    child_wait(child);
}
