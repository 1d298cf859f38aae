//go:build cgo

// The front's loop while the keeper lives. That is an unreaped child throughout, so its PID stays its own.

#include "front.h"

#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

static struct keeper *const keeper = &cfront_keeper;
static int line, signals = -1, ticks = -1;
// orders is ordersHead in cfront.go.
static struct {
	uint64_t relayed, stops, stop_seconds, job_size;
} orders;
// seconds_left is the keeper's time to finish after a stop, or to exit after it has finished. It is counted in ticks, so
// that a pause of everything uses none of it.
static int64_t seconds_left;
static int ticking;

static int has(uint64_t set, int number) { return set >> (number - 1) & 1; }

static int send_all(const char *data, size_t size) {
	for (ssize_t n; size > 0; data += n, size -= n)
		if ((n = send(line, data, size, MSG_NOSIGNAL)) <= 0) return 0;
	return 1;
}

static int receive_all(void *into, size_t size) {
	char *data = into;
	for (ssize_t n; size > 0; data += n, size -= n)
		if ((n = recv(line, data, size, 0)) <= 0) return 0;
	return 1;
}

static void send_arguments(int argc, char **argv) {
	uint64_t size = 0;
	for (int i = 0; i < argc; i++) size += strlen(argv[i]) + 1;
	int sent = send_all((char *)&size, sizeof size); // fails only if the keeper is dead, which the loop will see
	for (int i = 0; sent && i < argc; i++) sent = send_all(argv[i], strlen(argv[i]) + 1);
}

static void give_time(int64_t seconds) {
	seconds_left = seconds, ticking = 1;
	timerfd_settime(ticks, 0, &(struct itimerspec){{1, 0}, {1, 0}}, 0);
}

static int read_job(void) {
	void *job;
	if (!receive_all(&orders, sizeof orders) || !(job = malloc(orders.job_size)) || !receive_all(job, orders.job_size)) return 0;
	keeper->job = job, keeper->job_size = orders.job_size;
	sigset_t wanted;
	sigemptyset(&wanted);
	for (int number = 1; number <= 64; number++)
		if (has(orders.relayed, number) || number == SIGCHLD) sigaddset(&wanted, number);
	sigprocmask(SIG_BLOCK, &wanted, 0);
	signalfd(signals, &wanted, 0);
	return send_all("", 1);
}

static int read_status(void) {
	unsigned char status;
	if (!receive_all(&status, 1)) return 0;
	keeper->status = status;
	give_time(1); // a thread that is stuck on a disk may keep it from exiting
	return 1;
}

// read_message returns 0 at the end of the line.
static int read_message(void) { return keeper->job ? read_status() : read_job(); }

static void relay(unsigned char number) {
	if (number == SIGTSTP && getpid() == 1) return; // an init cannot stop, so nothing would resume the job
	if (has(orders.relayed, number)) send(line, &number, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
	else if (keeper->job || number == SIGCHLD) return;
	else if (number != SIGTSTP) kill(keeper->pid, number);
	kill(keeper->pid, SIGCONT); // someone may have stopped it
	if (has(orders.stops, number) && !ticking) give_time(orders.stop_seconds);
	if (number == SIGTSTP) kill(getpid(), SIGSTOP);
}

// reap collects every child that has ended, and reports whether the keeper is among them.
static int reap(void) {
	int death, found = 0;
	for (pid_t pid; (pid = waitpid(-1, &death, WNOHANG | __WALL)) > 0;)
		if (pid == keeper->pid) keeper->death = death, found = 1;
	return found;
}

static void loop(void) {
	struct pollfd ready[] = {{line, POLLIN}, {signals, POLLIN}, {ticks, POLLIN}};
	for (;;) {
		struct signalfd_siginfo received;
		uint64_t count;
		if (poll(ready, 3, -1) < 0) continue;
		if (ready[0].revents) {
			if (!read_message()) ready[0].fd = -1;
		} else if (read(signals, &received, sizeof received) > 0) {
			if (received.ssi_signo == SIGCHLD && reap()) break;
			relay(received.ssi_signo);
		} else if (read(ticks, &count, sizeof count) > 0 && --seconds_left <= 0) {
			if (keeper->status >= 0) return;
			kill(keeper->pid, SIGKILL);
		}
	}
	while (poll(ready, 1, 0) > 0 && read_message()) continue;
}

// Until there is a job, only these are read. The others wait for it.
int cfront_open_watch(const sigset_t *blocked) {
	static const int early[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGTSTP, SIGCHLD};
	sigset_t wanted;
	sigemptyset(&wanted);
	for (size_t i = 0; i < sizeof early / sizeof *early; i++)
		if (sigismember(blocked, early[i])) sigaddset(&wanted, early[i]);
	signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC);
	ticks = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	return signals >= 0 && ticks >= 0;
}

void cfront_close_watch(void) {
	close(signals);
	close(ticks);
}

void cfront_watch(int keeper_line, int argc, char **argv) {
	line = keeper_line;
	send_arguments(argc, argv);
	loop();
	close(line);
	cfront_close_watch();
}
