/* The launcher: process 1 of the agent's container.
 *
 *   launcher COMMAND [ARG...]     run the agent once the sidecar says that the pen is ready
 *   launcher --exit-zero ...      the same, or the next, for a Job whose status is to be the evaluator's
 *   launcher --check SOCKET COMMAND...  run the check, in a container of its own, once the agent has ended
 *   launcher --find NAME... -- DIR...   print the real path of each file with one of these names
 *   launcher --copy FROM TO...    fill each empty folder TO from its FROM, as Docker fills a new volume
 *
 * It is static C so that it runs in any image, and leaves the environment and signals as they were.
 * pen/launcher.py is the other end of its socket, and describes what passes over it.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define HARNESS_FAILED 4
#define PATIENCE_MS 120000
#define RETRY_MS 5
/* A helper that the agent left behind, such as `tee`, may still be passing on its last words. */
#define LINGER_MS 500

/* In the length of the task. */
#define ALSO_ON_STDIN 0x80000000u

static int sidecar;
/* Set only for the check, which is not in the pen's network. */
static const char *check_socket;

static void give_up(const char *why) {
    fprintf(stderr, "shepdog-sidecar: %s\n", why);
    exit(HARNESS_FAILED);
}

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void write_all(int fd, const void *data, size_t size) {
    for (const char *rest = data; size;) {
        ssize_t done = write(fd, rest, size);
        if (done < 0 && errno == EAGAIN) poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (done < 0) return;
        else rest += done, size -= done;
    }
}

static void send_frame(char kind, const void *data, uint32_t size) {
    char header[5] = {kind};
    uint32_t length = htonl(size);
    memcpy(header + 1, &length, 4);
    write_all(sidecar, header, sizeof header);
    write_all(sidecar, data, size);
}

static void connect_to_sidecar(void) {
    static const char name[] = "\0shepdog-launcher";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, name, sizeof name - 1);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + sizeof name - 1;
    if (check_socket) {
        strncpy(address.sun_path, check_socket, sizeof address.sun_path - 1);
        size = sizeof address;
    }
    sidecar = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    long deadline = now_ms() + PATIENCE_MS;
    sigset_t pending;
    while (connect(sidecar, (struct sockaddr *)&address, size)) {
        sigpending(&pending);
        if (now_ms() > deadline || sigismember(&pending, SIGTERM))
            give_up("the pen never became ready, so the agent was not started");
        usleep(RETRY_MS * 1000);
    }
}

/* The sidecar reads the protected files through it. */
static void send_working_folder(void) {
    int folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    union { struct cmsghdr header; char room[CMSG_SPACE(sizeof folder)]; } control = {
        {.cmsg_len = CMSG_LEN(sizeof folder), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &folder, sizeof folder);
    struct msghdr message = {.msg_iov = &(struct iovec){".", 1}, .msg_iovlen = 1};
    if (folder >= 0) message.msg_control = &control, message.msg_controllen = sizeof control;
    sendmsg(sidecar, &message, 0);
    close(folder);
}

/* A process of its own writes it, since the task may be more than a pipe holds. */
static void put_on_stdin(const char *task, size_t length) {
    int input[2];
    pid_t writer = pipe(input) ? -1 : fork();
    if (writer < 0) give_up("cannot give the task on stdin");
    if (writer == 0) {
        close(input[0]);
        write_all(input[1], task, length);
        if (!length || task[length - 1] != '\n') write_all(input[1], "\n", 1);
        _exit(0);
    }
    fchmod(input[0], 0666);
    dup2(input[0], STDIN_FILENO);
    close(input[0]);
    close(input[1]);
}

static void receive_task(void) {
    uint32_t word;
    if (recv(sidecar, &word, 4, MSG_WAITALL) != 4) {
        if (check_socket) exit(0);
        give_up("the sidecar ended first, so the agent was not started");
    }
    uint32_t length = ntohl(word) & ~ALSO_ON_STDIN;
    char *task = calloc(length + 1, 1);
    if (length && recv(sidecar, task, length, MSG_WAITALL) == length) setenv("SHEPDOG_TASK", task, 1);
    if (ntohl(word) & ALSO_ON_STDIN) put_on_stdin(task, length);
    free(task);
}

static char *with_task(char *argument) {
    static const char mark[] = "{task}";
    const char *task = getenv("SHEPDOG_TASK");
    char *found, *filled;
    if (!task || !(found = strstr(argument, mark))) return argument;
    char *rest = with_task(found + sizeof mark - 1);
    if (asprintf(&filled, "%.*s%s%s", (int)(found - argument), argument, task, rest) < 0) exit(126);
    return filled;
}

/* Returns the agent's pid. `*started` is cleared when its program could not be run. */
static pid_t start_agent(char **command, int output, int errors, const sigset_t *mask, int *started) {
    int failure[2];
    pid_t agent = pipe2(failure, O_CLOEXEC) ? -1 : fork();
    if (agent < 0) give_up("cannot fork");
    if (agent == 0) {
        dup2(output, STDOUT_FILENO);
        dup2(errors, STDERR_FILENO);
        sigprocmask(SIG_SETMASK, mask, NULL);
        /* The check is a script, in which the task would be code. */
        for (char **argument = command; *argument && !check_socket; argument++)
            *argument = with_task(*argument);
        execvp(command[0], command);
        int error = errno;
        fprintf(stderr, "shepdog-sidecar: cannot run %s: %s\n", command[0], strerror(error));
        write_all(failure[1], "!", 1);
        _exit(error == ENOENT ? 127 : 126);
    }
    close(failure[1]);
    char byte;
    *started = read(failure[0], &byte, 1) == 0;
    close(failure[0]);
    return agent;
}

enum { OUTPUT, ERRORS, SIGNALS, SIDECAR };

/* Passes on what waits in the agent's stdout and stderr, and stops watching one that has ended. */
static void copy_streams(struct pollfd *watch) {
    static char buffer[65536];
    for (int stream = OUTPUT; stream <= ERRORS; stream++) {
        if (!watch[stream].revents) continue;
        ssize_t size = read(watch[stream].fd, buffer, sizeof buffer);
        if (size <= 0) {
            watch[stream].fd = -1;
            continue;
        }
        send_frame(stream == OUTPUT ? 'O' : 'E', buffer, size);
        write_all(stream == OUTPUT ? STDOUT_FILENO : STDERR_FILENO, buffer, size);
    }
}

static void kill_all(pid_t agent) {
    /* Anywhere but in a process namespace of our own, -1 would reach the user's other processes. */
    if (getpid() == 1) kill(-1, SIGKILL);
    else if (agent) kill(agent, SIGKILL);
}

static int supervise(char **command) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    prctl(PR_SET_DUMPABLE, 0);
    connect_to_sidecar();
    if (check_socket) send_working_folder();
    receive_task();

    int output[2], errors[2], started, status = 0, interrupted = 0;
    if (pipe2(output, O_CLOEXEC) || pipe2(errors, O_CLOEXEC)) give_up("cannot make a pipe");
    /* An entrypoint that changes user must still be able to open /dev/stdout and /dev/stderr. */
    fchmod(output[1], 0666);
    fchmod(errors[1], 0666);
    pid_t agent = start_agent(command, output[1], check_socket ? output[1] : errors[1], &before, &started);
    close(output[1]);
    close(errors[1]);

    struct pollfd watch[] = {
        [OUTPUT] = {output[0], POLLIN, 0},
        [ERRORS] = {errors[0], POLLIN, 0},
        [SIGNALS] = {signalfd(-1, &all, SFD_CLOEXEC), POLLIN, 0},
        [SIDECAR] = {sidecar, POLLIN, 0},
    };
    while (agent) {
        poll(watch, 4, -1);
        copy_streams(watch);
        char order = 0;
        if (watch[SIDECAR].revents && read(sidecar, &order, 1) != 1) watch[SIDECAR].fd = -1, order = 'K';
        if (order == 'T') kill(agent, SIGTERM);
        if (order == 'K') kill_all(agent);
        struct signalfd_siginfo got;
        if (!watch[SIGNALS].revents || read(watch[SIGNALS].fd, &got, sizeof got) != sizeof got) continue;
        int number = got.ssi_signo, ended;
        if (number == SIGCHLD) {
            for (pid_t child; (child = waitpid(-1, &ended, WNOHANG)) > 0;)
                if (child == agent) status = ended, agent = 0;
        } else if (number != SIGPIPE) {
            /* A sender outside the container has no pid in it. */
            interrupted |= (number == SIGTERM || number == SIGINT) && got.ssi_pid == 0;
            kill(agent, number);
        }
    }

    long deadline = now_ms() + LINGER_MS, left;
    while ((watch[OUTPUT].fd >= 0 || watch[ERRORS].fd >= 0) && (left = deadline - now_ms()) > 0 &&
           poll(watch, 2, left) > 0)
        copy_streams(watch);
    kill_all(0);
    while (poll(watch, 2, 0) > 0) copy_streams(watch);

    int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    unsigned char ending[] = {WEXITSTATUS(status), signal_number, interrupted, started};
    send_frame('X', ending, sizeof ending);
    /* Compose stops every service when the first one exits, so wait until the verdict is out. */
    for (char order; read(sidecar, &order, 1) > 0;) {}
    return signal_number ? 128 + signal_number : WEXITSTATUS(status);
}

static char **wanted;

static int print_if_wanted(const char *path, const struct stat *info, int kind, struct FTW *at) {
    (void)info;
    for (char **name = wanted; kind != FTW_D && *name; name++) {
        struct stat target;
        char *real = strcmp(path + at->base, *name) ? NULL : realpath(path, NULL);
        if (real && !stat(real, &target) && S_ISREG(target.st_mode))
            printf("%s%c%s%c", path, 0, real, 0);
        free(real);
    }
    return 0;
}

static int find(char **arguments) {
    char **folder = wanted = arguments;
    while (*folder && strcmp(*folder, "--")) folder++;
    if (*folder) *folder++ = NULL;
    /* First comes the working folder, which a cluster does not tell. */
    char *here = getcwd(NULL, 0);
    printf(".%c%s%c", 0, here ? here : "/", 0);
    for (; *folder; folder++) nftw(*folder, print_if_wanted, 64, FTW_PHYS | FTW_MOUNT);
    return 0;
}

static const char *copy_target;

static int copy_content(const char *from, const char *to) {
    int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_CREAT | O_EXCL, 0600);
    ssize_t size = -1;
    while (in >= 0 && out >= 0 && (size = sendfile(out, in, NULL, 1 << 30)) > 0) {}
    close(in);
    return close(out) || size < 0;
}

static int copy_one(const char *path, const struct stat *info, int kind, struct FTW *at) {
    char *to, link[4096] = "";
    if (asprintf(&to, "%s/%s", copy_target, path) < 0) return 1;
    int failed = kind == FTW_DNR || kind == FTW_NS;
    if (kind == FTW_D) failed = at->level && mkdir(to, 0700);
    else if (kind == FTW_SL) failed = readlink(path, link, sizeof link - 1) < 0 || symlink(link, to);
    else if (!failed && S_ISREG(info->st_mode)) failed = copy_content(path, to);
    else if (!failed) return free(to), 0;
    struct timespec times[] = {info->st_atim, info->st_mtim};
    failed = failed || lchown(to, info->st_uid, info->st_gid) || (kind != FTW_SL && chmod(to, info->st_mode)) ||
             utimensat(AT_FDCWD, to, times, AT_SYMLINK_NOFOLLOW);
    if (failed) fprintf(stderr, "shepdog-sidecar: cannot copy %s: %s\n", path, strerror(errno));
    free(to);
    return failed;
}

static int copy(char **pairs) {
    for (; pairs[0] && (copy_target = pairs[1]); pairs += 2) {
        /* A folder that the image lacks stays empty. */
        if (chdir(pairs[0]) ? errno != ENOENT : nftw(".", copy_one, 64, FTW_PHYS | FTW_MOUNT)) return 1;
    }
    return 0;
}

int main(int count, char **arguments) {
    int tells_code = count < 2 || strcmp(arguments[1], "--exit-zero");
    if (!tells_code) count--, arguments++;
    if (count < 2) give_up("the agent has no command");
    if (!strcmp(arguments[1], "--find")) return find(arguments + 2);
    if (!strcmp(arguments[1], "--copy")) return copy(arguments + 2);
    if (count > 3 && !strcmp(arguments[1], "--check")) check_socket = arguments[2], arguments += 2;
    return supervise(arguments + 1) * tells_code;
}
