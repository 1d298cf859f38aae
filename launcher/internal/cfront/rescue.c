//go:build cgo

// The front's work once the keeper has died in mid-job. Go does it in a child, as a stop would end a runtime that is
// just starting.

#include "front.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { tries = 3, runtime_threads = 16, rounds = 300, waiting_rounds = 50, round_microseconds = 10000 };

static void reap_ended(void) {
	while (waitpid(-1, 0, WNOHANG | __WALL) > 0) continue;
}

// A child counts against the limits on processes until it is reaped.
static int is_at_process_limit(void) {
	reap_ended();
	pid_t children[runtime_threads];
	int made = 0;
	while (made < runtime_threads && (children[made] = fork()) > 0) made++;
	if (made < runtime_threads && children[made] == 0) _exit(0);
	int refused = made < runtime_threads && errno == EAGAIN;
	while (made > 0) waitpid(children[--made], 0, 0);
	return refused;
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
// keeper, give their threads back.
static void kill_until_room(void) {
	for (int round = 0; round < rounds && is_at_process_limit(); round++) {
		pid_t orphan = round < waiting_rounds ? 0 : next_to_kill();
		if (orphan) {
			kill(orphan, SIGKILL);
			killed[killed_count++] = orphan;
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

// finishes reaps the orphans too, as the rescue ends them. A whole rescue exits with exit_broken, and a crash does not.
static int finishes(pid_t rescuer) {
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
		finished = rescuer > 0 && finishes(rescuer);
	}
	if (killed_count) dprintf(STDERR_FILENO, "muster: sent SIGKILL to %d of the job's processes first, as the limit on processes left no room to clean up\n", killed_count);
	if (!finished) dprintf(STDERR_FILENO, "muster: its keeper process died, and the clean-up failed too; run muster clean\n");
	return in_front;
}
