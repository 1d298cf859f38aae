//go:build cgo

// The front's work once the keeper has died in mid-job. Go does it in a child, as a stop would end a runtime that is
// just starting.

#include "front.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { tries = 3, runtime_threads = 16, rounds = 300, waiting_rounds = 50, dying_rounds = 20, round_microseconds = 10000 };

// reap_ended returns whether a child is left.
static int reap_ended(void) {
	pid_t pid;
	while ((pid = waitpid(-1, 0, WNOHANG | __WALL)) > 0) continue;
	return pid == 0;
}

// has_room finds out by forking whether the limits on processes let a Go runtime start.
static int has_room(void) {
	pid_t children[runtime_threads];
	int made = 0;
	while (made < runtime_threads && (children[made] = fork()) > 0) made++;
	if (made < runtime_threads && children[made] == 0) _exit(0);
	int refused = made < runtime_threads && errno == EAGAIN;
	while (made > 0) waitpid(children[--made], 0, 0);
	return !refused;
}

static pid_t killed[tries * rounds];
static int killed_count;

static int was_killed(pid_t pid) {
	for (int i = 0; i < killed_count; i++)
		if (killed[i] == pid) return 1;
	return 0;
}

// The kernel lists children in the order of their adoption. Each is unreaped, so its PID stays its own. One that was
// killed is passed over, as it may be stuck in a driver.
static pid_t next_to_kill(void) {
	FILE *children = fopen("/proc/thread-self/children", "re");
	if (!children) return 0;
	pid_t last = 0;
	for (pid_t pid; fscanf(children, "%d", &pid) == 1;)
		if (!was_killed(pid)) last = pid;
	fclose(children);
	return last;
}

// kill_until_room cannot tell whom to spare, so it kills as few as it can. It first lets the ranks, which die with the
// keeper, give their threads back, and then each victim. A child counts against the limits until it is reaped.
static void kill_until_room(void) {
	pid_t victim = 0;
	for (int round = 0, next_kill = waiting_rounds; round < rounds; round++) {
		int victim_ended = victim && waitpid(victim, 0, WNOHANG | __WALL) != 0;
		int has_children = reap_ended();
		if (has_room() || (!has_children && round >= waiting_rounds)) return;
		if ((victim_ended || round >= next_kill) && (victim = next_to_kill())) {
			kill(victim, SIGKILL);
			killed[killed_count++] = victim;
			next_kill = round + dying_rounds;
		}
		usleep(round_microseconds);
	}
}

// The rescuer takes the descendants of the front's PID for the job's, so it must not outlive that.
static void become_rescuer(pid_t front) {
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != front || setsid() < 0) _exit(1);
	sigset_t all;
	sigfillset(&all);
	while (sigtimedwait(&all, 0, &(struct timespec){0}) > 0) continue; // stops that were sent to the front's group
}

// await_rescuer returns whether it finished: a whole rescue exits with exit_broken, and a crash does not. It reaps the
// orphans too, as the rescue ends them.
static int await_rescuer(pid_t rescuer) {
	int status;
	pid_t pid;
	while ((pid = waitpid(-1, &status, WUNTRACED | __WALL)) > 0 && (pid != rescuer || WIFSTOPPED(status)))
		if (pid == rescuer) kill(rescuer, SIGCONT); // the shell's "fg" does not reach it
	reap_ended();
	return pid == rescuer && WIFEXITED(status) && WEXITSTATUS(status) == exit_broken;
}

enum role cfront_rescue(void) {
	pid_t front = getpid();
	int finished = 0;
	for (int try = 0; try < tries && !finished; try++) {
		if (front != 1) kill_until_room(); // not every orphan of an init is the job's
		pid_t rescuer = fork();
		if (rescuer == 0) {
			become_rescuer(front);
			return in_rescuer;
		}
		finished = rescuer > 0 && await_rescuer(rescuer);
	}
	if (killed_count) dprintf(STDERR_FILENO, "muster: sent SIGKILL to %d of the job's processes first, as the limit on processes left no room to clean up\n", killed_count);
	if (!finished) dprintf(STDERR_FILENO, "muster: its keeper process died, and the clean-up failed too; run muster clean\n");
	return in_front;
}
