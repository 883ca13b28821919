#include "recorder/budget.h"

#include <pthread.h>

#include "recorder/session.h"
#include "recorder/shared.h"

/* Amounts of credit are given as the run time that earns them, so all scale with the budget. At the
 * default of 0.2%, a second earns 2 ms. */
#define RESULT_CAP_S 1.0
#define EDGE_CAP_S 4.0
#define EDGE_RESERVE_S 2.5 /* loads and samples leave this much to the edges */
#define EDGE_OVERDRAFT_S 10.0
#define SAMPLE_CAP_S 0.1
#define KERNEL_CAP_S 0.5

/* Results and kernel samples have first call on these parts of the income; edges get the rest, and
 * what overflows. */
#define RESULT_INCOME 0.7
#define DEAR_RESULT_INCOME 0.2
#define KERNEL_INCOME 0.1
/* However much credit there is, samples slow no part of a run by more than this many budgets. */
#define SAMPLE_PACE 5.0

/* A stretch of edges runs into debt until it has both of these. */
#define STRETCH_READ_BACKS 6
#define STRETCH_NS 50e6

#define ASSUMED_DEVICE_COST_NS 10e3
/* Marks may cost many times that, so until their price is known, little is earned. */
#define UNPRICED_INCOME 0.125
#define DEAR_NS 15e3
/* A mark cannot show the overlap that it prevents. This is several times a launch's latency. */
#define ASSUMED_OVERLAP_NS 10e3

/* With full credit one stall in three is timed, and half as many for each such amount spent. So
 * spending settles at the income, wherever the stalls fall. */
#define STALL_ODDS (1.0 / 3)
#define STALL_HALVING_S 2.0
#define SIDE_ODDS (STALL_ODDS / 6)
/* A pair shortens the next stalls by its own cost, so those are passed over. */
#define STALLS_APART 2

struct account {
	double credit_ns;
	double cap_ns;
	double reopen_ns; /* the credit at which the next stretch starts */
	bool open;
};

static struct budget {
	pthread_mutex_t lock;
	double second_ns; /* what a second earns */
	uint64_t paid_until_ticks;
	uint64_t random;
	struct account results;
	struct account edges;
	struct account kernels; /* for samples while edges have nothing to spare */
	struct account pace;	/* of samples; pays for nothing */
	unsigned stalls_to_pass;
	uint64_t stretch_ticks;
	uint32_t stretch_read_backs;
	uint32_t host_cost_ns;
	uint32_t device_cost_ns;
	/* Spending from before the device's cost was known, to be put right when it is. */
	double assumed_marks;
	double assumed_ns;
} budget;

static struct account account_full(double seconds)
{
	double cap_ns = seconds * budget.second_ns;

	return (struct account){.credit_ns = cap_ns, .cap_ns = cap_ns, .open = true};
}

void budget_start(void)
{
	uint64_t now = ticks_now();

	budget = (struct budget){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.second_ns = session.settings.mark_budget * 1e9,
		.paid_until_ticks = now,
		.random = now * UINT64_C(0x9e3779b97f4a7c15) | 1,
		.stretch_ticks = now,
	};
	budget.results = account_full(RESULT_CAP_S);
	budget.edges = account_full(EDGE_CAP_S);
	budget.kernels = account_full(KERNEL_CAP_S);
	budget.pace = account_full(SAMPLE_CAP_S);
}

/* Returns what did not fit. */
static double account_deposit(struct account *account, double ns)
{
	double room_ns = account->cap_ns - account->credit_ns;
	double taken_ns = ns < room_ns ? ns : room_ns;

	account->credit_ns += taken_ns;
	return ns - taken_ns;
}

/* A random threshold keeps stretches out of step with any rhythm of the program's. */
static void account_close(struct account *account)
{
	account->open = false;
	account->reopen_ns = (0.5 + 0.5 * random_next(&budget.random)) * budget.results.cap_ns;
}

bool budget_is_dear(void)
{
	return shared_load(budget.host_cost_ns) >= DEAR_NS ||
	       shared_load(budget.device_cost_ns) >= DEAR_NS;
}

static void budget_accrue(uint64_t now_ticks)
{
	if (now_ticks <= budget.paid_until_ticks)
		return;

	double income_ns = (now_ticks - budget.paid_until_ticks) / session.ticks_per_ns *
			   session.settings.mark_budget;

	if (!budget.device_cost_ns)
		income_ns *= UNPRICED_INCOME;

	double result_share = budget_is_dear() ? DEAR_RESULT_INCOME : RESULT_INCOME;
	double overflow_ns = account_deposit(&budget.results, result_share * income_ns) +
			     account_deposit(&budget.kernels, KERNEL_INCOME * income_ns);

	account_deposit(&budget.edges,
			(1 - result_share - KERNEL_INCOME) * income_ns + overflow_ns);
	account_deposit(&budget.pace, SAMPLE_PACE * income_ns);
	budget.paid_until_ticks = now_ticks;
	if (budget.results.credit_ns >= budget.results.reopen_ns)
		budget.results.open = true;
	if (!budget.edges.open && budget.edges.credit_ns >= budget.edges.reopen_ns) {
		budget.edges.open = true;
		budget.stretch_ticks = now_ticks;
		budget.stretch_read_backs = 0;
	}
}

/* Host and device work side by side, so the slower of the two sets the price. */
static double budget_price_ns(void)
{
	double host_ns = shared_load(budget.host_cost_ns);
	double device_ns = budget.device_cost_ns ? budget.device_cost_ns : ASSUMED_DEVICE_COST_NS;

	return host_ns > device_ns ? host_ns : device_ns;
}

static void budget_charge(struct account *account, double marks)
{
	double ns = marks * budget_price_ns();

	account->credit_ns -= ns;
	if (!budget.device_cost_ns) {
		budget.assumed_marks += marks;
		budget.assumed_ns += ns;
	}
}

static bool spend_on_edge(void)
{
	if (!budget.edges.open || budget_is_dear())
		return false;
	budget_charge(&budget.edges, 1);
	/* No debt is run up at a price that is only assumed. */
	if (budget.edges.credit_ns <
	    (budget.device_cost_ns ? -EDGE_OVERDRAFT_S * budget.second_ns : 0))
		account_close(&budget.edges);
	return true;
}

static bool spend_on_result(void)
{
	/* While edges are marked, they pay for whatever would stop the results' own stretch. */
	if (!budget.results.open || (budget.edges.open && !budget_is_dear() &&
				     budget.results.credit_ns < budget.results.cap_ns / 2))
		return spend_on_edge();
	budget_charge(&budget.results, 1);
	if (budget.results.credit_ns <= 0)
		account_close(&budget.results);
	return true;
}

static bool edges_have_spare(void)
{
	return budget.edges.open && budget.edges.credit_ns >= EDGE_RESERVE_S * budget.second_ns;
}

static struct account *sample_payer(void)
{
	return edges_have_spare() ? &budget.edges : &budget.kernels;
}

static bool spend_on_sample(bool is_first)
{
	struct account *payer = sample_payer();

	/* A shape may soon be gone, so its first sample comes before the others' next. */
	if (is_first ? payer->credit_ns <= -budget.kernels.cap_ns
		     : payer->credit_ns <= 0 || budget.pace.credit_ns <= 0)
		return false;
	if (!is_first)
		budget.pace.credit_ns -= 2 * budget_price_ns();
	budget_charge(payer, 2);
	return true;
}

static bool spend_on_stall(double odds)
{
	double halvings = (budget.edges.cap_ns - budget.edges.credit_ns) /
			  (STALL_HALVING_S * budget.second_ns);

	if (budget.stalls_to_pass) {
		budget.stalls_to_pass--;
		return false;
	}
	if (halvings >= 32 || random_next(&budget.random) * (UINT64_C(1) << (int)halvings) >= odds)
		return false;
	budget_charge(&budget.edges, 2);
	budget.stalls_to_pass = STALLS_APART;
	return true;
}

static bool spend(enum mark_purpose purpose)
{
	switch (purpose) {
	case MARK_RESULT:
		return spend_on_result();
	case MARK_FIRST_SAMPLE:
	case MARK_SAMPLE:
		return spend_on_sample(purpose == MARK_FIRST_SAMPLE);
	case MARK_STALL:
	case MARK_SIDE:
		return spend_on_stall(purpose == MARK_STALL ? STALL_ODDS : SIDE_ODDS);
	default:
		return (purpose == MARK_EDGE || edges_have_spare()) && spend_on_edge();
	}
}

bool budget_spend(enum mark_purpose purpose, uint64_t now_ticks)
{
	if (purpose == MARK_FREE || session.settings.mark_all)
		return true;
	pthread_mutex_lock(&budget.lock);
	budget_accrue(now_ticks);

	bool allowed = spend(purpose);

	pthread_mutex_unlock(&budget.lock);
	return allowed;
}

void budget_note_lost_overlap(void)
{
	pthread_mutex_lock(&budget.lock);
	sample_payer()->credit_ns -= ASSUMED_OVERLAP_NS;
	budget.pace.credit_ns -= ASSUMED_OVERLAP_NS;
	pthread_mutex_unlock(&budget.lock);
}

void budget_note_idle(uint64_t from_ticks, uint64_t to_ticks)
{
	pthread_mutex_lock(&budget.lock);
	budget_accrue(from_ticks);
	if (to_ticks > budget.paid_until_ticks)
		budget.paid_until_ticks = to_ticks;
	pthread_mutex_unlock(&budget.lock);
}

void budget_note_read_back(void)
{
	pthread_mutex_lock(&budget.lock);
	if (budget.edges.open && ++budget.stretch_read_backs >= STRETCH_READ_BACKS &&
	    budget.edges.credit_ns <= 0 &&
	    budget.paid_until_ticks - budget.stretch_ticks >= STRETCH_NS * session.ticks_per_ns)
		account_close(&budget.edges);
	pthread_mutex_unlock(&budget.lock);
}

void budget_set_host_cost(uint32_t ns)
{
	shared_store(budget.host_cost_ns, ns);
}

void budget_set_device_cost(uint32_t ns)
{
	pthread_mutex_lock(&budget.lock);
	shared_store(budget.device_cost_ns, ns);
	account_deposit(&budget.edges,
			budget.assumed_ns - budget.assumed_marks * budget_price_ns());
	/* Marks that prove dear must not leave the rest of the run without any. */
	if (budget.assumed_marks &&
	    budget.edges.credit_ns < -EDGE_OVERDRAFT_S / 2 * budget.second_ns)
		budget.edges.credit_ns = -EDGE_OVERDRAFT_S / 2 * budget.second_ns;
	budget.assumed_marks = budget.assumed_ns = 0;
	pthread_mutex_unlock(&budget.lock);
}
