#include "bandwidth/peak.h"

#include "analysis/run.h"

#define UNKNOWN_PEAK "the device's peak is not known; give --peak-bandwidth"

/* The first row that fits holds. docs/bandwidth.md has the sources. */
struct card {
	const char *pattern;	      /* for the name's last words */
	double gb_per_s, or_gb_per_s; /* the second where the name stands for several cards */
	uint32_t processors;	      /* that it must have, unless the device does not say */
};

/* Their attributes give the clock of the GPU or a wrong width, so these go by name alone. */
static const struct card unified[] = {
	{"GB10", .gb_per_s = 273},
	{"Thor", .gb_per_s = 273},
	{"Orin", .gb_per_s = 204.8, .processors = 16},
	{"Orin", .gb_per_s = 204.8, .processors = 14},
	{"Orin", .gb_per_s = 68.2, 102.4, 8},
	{"Orin", .gb_per_s = 34.1, 102.4},
	{"Xavier", .gb_per_s = 136.5, .processors = 8},
	{"Xavier", .gb_per_s = 59.7, .processors = 6},
	{"Tegra X2", .gb_per_s = 59.7},
	{"Tegra X1", .gb_per_s = 25.6},
	{0},
};

static const struct card cards[] = {
	{"MI35[05]X( VF)?", .gb_per_s = 8000, .processors = 256},
	{"MI325X( VF)?", .gb_per_s = 6000, .processors = 304},
	{"MI300X( VF| HF)?", .gb_per_s = 5300, .processors = 304},
	{"MI300A( Accelerator)?", .gb_per_s = 5300, .processors = 228},
	/* Each of an MI250's two dies is a device. */
	{"MI2[15]0X?( ?/ ?MI250)?", .gb_per_s = 1638},
	{"MI100", .gb_per_s = 1229},
	{"MI[56]0( ?/ ?MI60)?|Radeon VII", .gb_per_s = 1024},
	{"RX 9070( XT)?|R9700", .gb_per_s = 640},
	{"RX 9060( XT)?", .gb_per_s = 322},
	{"RX 7900 XTX", .gb_per_s = 960},
	{"RX 7900 XT", .gb_per_s = 800},
	{"RX 7900 GRE|RX 6950 XT|W7700", .gb_per_s = 576},
	{"RX 7800 XT", .gb_per_s = 624},
	{"RX 7700 XT|RX 6750 XT|RX 9070 GRE", .gb_per_s = 432},
	{"RX 7600( XT)?|W7600", .gb_per_s = 288},
	{"RX 6[89]00( XT)?|W6800", .gb_per_s = 512},
	{"RX 6700 XT", .gb_per_s = 384},
	{"RX 6600 XT", .gb_per_s = 256},
	{"RX 6600|W6600", .gb_per_s = 224},
	{"W7900( Dual Slot)?|W7800 48GB", .gb_per_s = 864},
	{"W7800", .gb_per_s = 576},
	{"80[56]0S( Graphics)?", .gb_per_s = 256},

	{"GB200", .gb_per_s = 7928},
	{"B200", .gb_per_s = 7672},
	{"H200( NVL)?|H20-3e", .gb_per_s = 4800},
	{"H20", .gb_per_s = 4000},
	{"H100 NVL", .gb_per_s = 3940},
	{"H[18]00 PCIe", .gb_per_s = 2040},
	{"H100 80GB HBM3|H800", .gb_per_s = 3350},
	{"A[18]00-SXM4?-80GB", .gb_per_s = 2039},
	{"A[18]00 80GB PCIe", .gb_per_s = 1935},
	{"A[18]00-(SXM4|PCIE)-40GB", .gb_per_s = 1555},
	{"L40S?|L20", .gb_per_s = 864},
	{"L4", .gb_per_s = 300},
	{"A40", .gb_per_s = 696},
	{"A30", .gb_per_s = 933},
	{"A10G?", .gb_per_s = 600},
	{"T4", .gb_per_s = 320},
	{"V100-(SXM2|PCIE|DGXS)-\\d+GB", .gb_per_s = 900},
	{"RTX PRO 6000 Blackwell( Max-Q)? Workstation Edition|RTX 5090", .gb_per_s = 1792},
	{"RTX 6000 Ada Generation|RTX 5080", .gb_per_s = 960},
	{"RTX 5000 Ada Generation", .gb_per_s = 576},
	{"RTX A[56]000", .gb_per_s = 768},
	{"RTX A4000|RTX 5060( Ti)?|RTX 3070", .gb_per_s = 448},
	{"RTX 5070 Ti", .gb_per_s = 896},
	{"RTX 5070|RTX 4070 Ti SUPER", .gb_per_s = 672},
	{"RTX 4090|RTX 3090 Ti", .gb_per_s = 1008},
	{"RTX 4080 SUPER", .gb_per_s = 736},
	{"RTX 4080", .gb_per_s = 717},
	{"RTX 4070( Ti| SUPER)?", .gb_per_s = 504},
	{"RTX 4060 Ti", .gb_per_s = 288},
	{"RTX 4060", .gb_per_s = 272},
	{"RTX 3090", .gb_per_s = 936},
	{"RTX 3080 Ti", .gb_per_s = 912},
	{"RTX 3080", .gb_per_s = 760, 912},
	{"RTX 3060", .gb_per_s = 240, 360},
	{"RTX 2080 Ti", .gb_per_s = 616},
	{0},
};

static bool card_is_named(const struct card *card, const struct device *device)
{
	g_autofree char *pattern = g_strdup_printf("\\b(%s)( \\(nvgpu\\))?\\s*$", card->pattern);

	return g_regex_match_simple(pattern, device_model(device), G_REGEX_CASELESS | G_REGEX_RAW,
				    0);
}

/* False if no row has the name. A partition of a card has fewer processors, and no known peak. */
static bool table_look_up(const struct card *card, const struct device *device, struct figure *peak)
{
	double least = INFINITY, most = 0;
	bool named = false;

	for (; card->pattern && !(most && device->processors); card++) {
		if (!card_is_named(card, device))
			continue;
		named = true;
		if (device->processors && card->processors &&
		    device->processors != card->processors)
			continue;
		least = fmin(least, card->gb_per_s * 1e9);
		most = fmax(most, fmax(card->gb_per_s, card->or_gb_per_s) * 1e9);
	}
	*peak = most ? amount_between(
			       least, most,
			       "cards of this name differ in their peak; give --peak-bandwidth")
		     : amount_unknown(UNKNOWN_PEAK);
	if (least == most)
		*peak = amount_of(most, BASIS_INFERRED);
	return named;
}

/* Memory moves data on both edges of its clock. AMD's attributes miss a further factor that depends
 * on the kind of memory. */
struct figure peak_of_device(const struct device *device)
{
	double stated = device->memory_bytes_per_s
				? device->memory_bytes_per_s
				: 2e3 * device->memory_clock_khz * device->memory_bus_bits / 8;
	struct figure peak;

	if (table_look_up(unified, device, &peak))
		return peak;
	if (stated > 0 && (device->vendor != VENDOR_HIP || device_is_simulated(device)))
		return amount_of(stated, BASIS_INFERRED);
	table_look_up(cards, device, &peak);
	return peak;
}

static char *device_key(const struct process *process, const struct device *device)
{
	/* Ranks that each see one device all call it 0. */
	if (!device->pci_address)
		return g_strdup_printf("%s %u %" G_GINT64_FORMAT, process->host, device->ordinal,
				       process->rank);
	return g_strdup_printf("%s/%" G_GUINT64_FORMAT, process->host, device->pci_address);
}

struct peak_sum {
	struct figure peak;
	GHashTable *counted;
	double declared;
};

static void add_devices(struct peak_sum *sum, const struct process *process,
			const GPtrArray *devices)
{
	for (size_t i = 0; i < devices->len; i++) {
		const struct device *device = devices->pdata[i];

		if (device->used && g_hash_table_add(sum->counted, device_key(process, device)))
			amount_add(&sum->peak, sum->declared
						       ? amount_of(sum->declared, BASIS_DECLARED)
						       : peak_of_device(device));
	}
}

struct figure peak_of_engines(const struct run *run, const GPtrArray *engines)
{
	g_autoptr(GHashTable) counted =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct peak_sum sum = {.counted = counted, .declared = run->options.peak_bandwidth};

	for (size_t i = 0; i < engines->len; i++) {
		const GPtrArray *ranks = ((const struct engine *)engines->pdata[i])->ranks;

		for (size_t j = 0; j < ranks->len; j++) {
			const struct engine *rank = ranks->pdata[j];

			add_devices(&sum, rank->process, rank->devices);
		}
	}
	for (size_t i = 0; !engines->len && i < run->processes->len; i++) {
		const struct process *process = run->processes->pdata[i];

		add_devices(&sum, process, process->devices);
	}
	if (g_hash_table_size(counted))
		return sum.peak;
	return sum.declared ? amount_of(sum.declared, BASIS_DECLARED)
			    : amount_unknown(UNKNOWN_PEAK);
}
