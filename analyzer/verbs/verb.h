/* What the verbs share: options, and the way from paths to an analysed run. */
#pragma once

#include "analysis/run.h"
#include "error.h"
#include "render/sheet.h"

#define EXIT_USAGE 2

/* `argv[0]` is the verb. Returns the exit status, with `error` set if there is something to say. */
typedef int verb_main(int argc, char **argv, GError **error);

verb_main verb_run, verb_report, verb_steps, verb_kernels, verb_waits, verb_watch, verb_dump,
	verb_export, verb_diff, verb_ab, verb_doctor;

/* Each option falls back on its GPUTAP_ variable. */
struct options {
	enum format format;
	struct run_options run;
	char **arguments; /* what is left, NULL-terminated; points into argv */
};

enum printout { PRINTS_TABLE, PRINTS_REPORT, PRINTS_RECORDS };

struct syntax {
	const char *arguments, *summary;
	bool analyses; /* takes --skip and its like */
	enum printout prints;
	bool own_format;	     /* has a --format of its own, and prints no table */
	bool takes_command;	     /* options end at the first argument */
	bool optional;		     /* there may be no arguments */
	const GOptionEntry *entries; /* the verb's own, or NULL */
};

bool options_parse(struct options *options, const struct syntax *syntax, int argc, char **argv,
		   GError **error);

/* Reads --kernel-names ahead of time, for a verb that would find its fault only after an engine has
 * run. */
bool options_check_names(const struct options *options, GError **error);

/* Analyses the newest run among the arguments. */
struct run *options_analyse(const struct options *options, GError **error);

void run_report(const struct run *run, enum format format, FILE *out);
/* All of a sheet's rows on stdout, as a document with the key `name`. */
void run_print_sheet(const struct run *run, const struct sheet *sheet, const char *name,
		     enum format format);

/* To stderr, for outputs that have no place for them. */
void run_print_notes(const struct run *run);
void messages_print(const GPtrArray *texts);
void message_print(const char *text);
