//go:build cgo

// The front's start and end.

#include "front.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

struct keeper cfront_keeper = {.status = -1};

// Only glibc gives a constructor the program's arguments.
#ifdef __GLIBC__

// A program asks for this front by defining the function.
int muster_is_launch(int argc, char **argv) __attribute__((weak));

static struct keeper *const keeper = &cfront_keeper;

static int is_ignored(int number) {
	struct sigaction action;
	return sigaction(number, 0, &action) == 0 && action.sa_handler == SIG_IGN;
}

static int can_serve(void) {
	siginfo_t child;
	// With no child so far, every orphan is the job's.
	int childless = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 && errno == ECHILD;
	int run_by_loader = getauxval(AT_BASE) == 0; // as in "ld.so muster", where /proc/self/exe is the loader
	return childless && !is_ignored(SIGCHLD) && !run_by_loader;
}

// A blocked signal that is never read has no effect, as in Go. An outer muster takes a process that blocks SIGSEGV for
// one that blocks everything for a moment, and would not signal it.
static void block_signals(sigset_t *blocked, sigset_t *inherited) {
	sigemptyset(blocked);
	for (int number = 1; number < NSIG; number++) {
		int keeps_default = number == SIGTTIN || number == SIGTTOU || number == SIGABRT || number == SIGSEGV;
		if (!keeps_default && !is_ignored(number)) sigaddset(blocked, number);
	}
	sigprocmask(SIG_BLOCK, blocked, inherited);
}

static int in_foreground(void) { return tcgetpgrp(STDIN_FILENO) == getpgrp(); }

// As saveTerminal in package launcher.
static int save_terminal(struct termios *modes) {
	struct stat out;
	int piped = fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode);
	return !piped && in_foreground() && tcgetattr(STDIN_FILENO, modes) == 0;
}

// proc.StartedAsKeeper reads the command line. posix_spawn would leave glibc's own signals ignored, for the job too.
static pid_t spawn_keeper(int far_end, char **env, const sigset_t *inherited) {
	char descriptor[12], *args[] = {"muster-keeper", keeper->run_id, descriptor, "reads-flags", 0};
	snprintf(descriptor, sizeof descriptor, "%d", far_end);
	volatile int failed = 0;
	pid_t pid = vfork();
	if (pid == 0) {
		if (setsid() >= 0 && fcntl(far_end, F_SETFD, 0) == 0 && sigprocmask(SIG_SETMASK, inherited, 0) == 0) execve("/proc/self/exe", args, env);
		failed = 1;
		_exit(1);
	}
	if (pid > 0 && failed) waitpid(pid, 0, 0);
	return pid > 0 && !failed ? pid : 0;
}

// start_keeper returns this end of the line, or -1.
static int start_keeper(char **env, const sigset_t *blocked, const sigset_t *inherited) {
	unsigned number;
	int ends[2];
	if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number) return -1;
	snprintf(keeper->run_id, sizeof keeper->run_id, "%08x", number);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return -1;
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	// A closed standard descriptor is left for Go to fill.
	if (ends[0] > STDERR_FILENO && cfront_open_watch(blocked)) keeper->pid = spawn_keeper(ends[1], env, inherited);
	close(ends[1]);
	if (keeper->pid) return ends[0];
	close(ends[0]);
	cfront_close_watch();
	return -1;
}

// A keeper that had no job yet stood for muster itself, and so the front ends as that has.
static void end_as_keeper(void) {
	if (WIFEXITED(keeper->death)) _exit(WEXITSTATUS(keeper->death));
	int number = WTERMSIG(keeper->death);
	if (number != SIGTERM && number != SIGINT && number != SIGHUP && number != SIGPIPE) {
		dprintf(STDERR_FILENO, "muster: its keeper process died of signal %d before the start\n", number);
		_exit(exit_broken);
	}
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, 0);
	raise(number);
	_exit(128 + number); // an init survives it
}

// serve comes before other constructors, so that the keeper inherits nothing that they change. It returns, and so lets
// Go start, only where it has started no keeper, and in the child that cleans up after one.
__attribute__((constructor(101))) static void serve(int argc, char **argv, char **env) {
	if (!muster_is_launch || !muster_is_launch(argc, argv) || !can_serve()) return;
	sigset_t blocked, inherited;
	block_signals(&blocked, &inherited);
	struct termios modes;
	int saved = save_terminal(&modes), line = start_keeper(env, &blocked, &inherited);
	if (line >= 0) {
		cfront_watch(line, argc, argv);
		if (!keeper->job) end_as_keeper();
		if (keeper->status >= 0 || cfront_rescue() == in_front) {
			if (saved && in_foreground()) tcsetattr(STDIN_FILENO, TCSANOW, &modes);
			_exit(keeper->status >= 0 ? keeper->status : exit_broken);
		}
	}
	sigprocmask(SIG_SETMASK, &inherited, 0);
}

#endif
