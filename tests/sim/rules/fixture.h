/* Shared by the tests of the simulator's rules. They link libsimclock and use kernels that last for
 * simulated hours, so no load on the machine can change what they see. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define HOUR_NS INT64_C(3600000000000)
#define OK(call) g_assert_cmpint(call, ==, 0)
#define FAILS(call, error) g_assert_cmpint(call, ==, error)

/* Has the kernels `wait` (ns), `mixed` (a 32-bit word, ns, a 32-byte struct) and `plain` (). */
extern const char fixture_ptx[];

struct row {
	char kind[16], name[64];
	int device;
	int64_t stream, submit_ns, ready_ns, start_ns, end_ns, bytes, graph;
};

/* Asks for two devices and a truth directory, then runs the tests that were added. */
int fixture_run(void);
/* The row that is `back` from the last. Rows reach the file during a long wait. */
struct row fixture_row(unsigned back);
unsigned fixture_misuse_count(void);
/* Whole simulated hours since the previous call. */
int fixture_hours_passed(void);
