#include "symbols/lines.h"

#include <dwarf.h>

#define DEEPEST_SCOPE 256

struct search {
	uint64_t address;
	Dwarf_Die function[DEEPEST_SCOPE]; /* the real one, then those inlined into it */
	size_t count;
};

/* Not by .debug_aranges, which clang leaves out. `split` has the entries of a skeleton unit. */
static bool unit_find(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit, Dwarf_Die *split)
{
	uint8_t type;

	for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, unit, NULL) == 0;) {
		if (dwarf_haspc(unit, address) != 1)
			continue;
		if (type != DW_UT_skeleton ||
		    dwarf_cu_info(at, NULL, NULL, NULL, split, NULL, NULL, NULL) != 0 ||
		    !split->addr)
			*split = *unit;
		return true;
	}
	return false;
}

/* The code of a function that the linker dropped is said to be at 0. */
static bool scope_holds(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Addr low;

	return dwarf_haspc(scope, address) == 1 && (dwarf_lowpc(scope, &low) != 0 || low != 0);
}

static int function_visit(Dwarf_Die *function, void *data)
{
	struct search *search = data;

	if (!scope_holds(function, search->address))
		return DWARF_CB_OK;
	search->function[search->count++] = *function;
	return DWARF_CB_ABORT;
}

static void search_inlined(struct search *search)
{
	Dwarf_Die scope = search->function[0];

	for (int depth = 1; depth < DEEPEST_SCOPE && dwarf_child(&scope, &scope) == 0; depth++) {
		while (!scope_holds(&scope, search->address))
			if (dwarf_siblingof(&scope, &scope) != 0)
				return;
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			search->function[search->count++] = scope;
	}
}

static const char *function_name(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));

	return name ? name : dwarf_diename(function);
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : 0;
}

static void frame_move_to_caller(struct frame *frame, Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Files *files;

	frame->line = number_of(inlined, DW_AT_call_line);
	frame->file =
		frame->line && dwarf_getsrcfiles(unit, &files, NULL) == 0
			? dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL)
			: NULL;
}

bool lines_find(Dwarf *dwarf, uint64_t address, struct frame frame, GArray *frames)
{
	struct search search = {.address = address};
	Dwarf_Die unit, split;
	int number = 0;

	if (!unit_find(dwarf, address, &unit, &split))
		return false;
	dwarf_getfuncs(&split, function_visit, &search, 0);
	if (!search.count)
		return false;
	search_inlined(&search);

	Dwarf_Line *line = dwarf_getsrc_die(&unit, address);

	if (line && dwarf_lineno(line, &number) == 0 && number > 0) {
		frame.file = dwarf_linesrc(line, NULL, NULL);
		frame.line = number;
	}
	for (size_t i = search.count; i-- > 0;) {
		frame.function = function_name(&search.function[i]);
		g_array_append_val(frames, frame);
		frame_move_to_caller(&frame, &unit, &search.function[i]);
	}
	return true;
}
