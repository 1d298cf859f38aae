#define _GNU_SOURCE
#include <signal.h>

// exit_broken is exit.Broken.
enum { exit_broken = 125 };

struct keeper {
	int pid;
	char run_id[9];
	// job is null until the keeper has handed it over.
	void *job;
	int job_size;
	// status is what it has finished with, or -1. death is its wait status, once it has been reaped.
	int status, death;
};

extern struct keeper cfront_keeper;

// cfront_open_watch reports whether it has got the descriptors that cfront_watch needs.
int cfront_open_watch(const sigset_t *blocked);
void cfront_close_watch(void);
// cfront_watch returns once the keeper has died, or has finished and had its time to exit.
void cfront_watch(int line, int argc, char **argv);

enum role { in_front, in_rescuer };
// cfront_rescue returns in a child that is to clean up after the keeper, and in the front once that is over.
enum role cfront_rescue(void);
