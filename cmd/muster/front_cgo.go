//go:build cgo

package main

/*
#define _GNU_SOURCE
#include <string.h>

// This asks for the front in launcher/internal/cfront, which runs before Go does. The program also runs as muster's
// helpers, under their names. A test keeps the list equal to subcommands().
int muster_is_launch(int argc, char **argv) {
	static const char *subcommands[] = {"doctor", "status", "logs", "stop", "clean", "report", "help", "version", "generate"};
	if (argc < 2 || strcmp(basename(argv[0]), "muster") != 0) return 0;
	for (size_t i = 0; i < sizeof subcommands / sizeof *subcommands; i++)
		if (strcmp(argv[1], subcommands[i]) == 0) return 0;
	return 1;
}
*/
import "C"
