#include "hook/object.h"

#include <dlfcn.h>
#include <string.h>

#include "recorder/shared.h"

#define VERSION_HIDDEN 0x8000
#define MOST_KEPT 32

struct search {
	bool (*accept)(const struct object *object, struct search *search);
	const void *address;
	const char *name;
	const struct object *caller;
	bool past_own;
	int skip; /* so many exporters */
	struct object found;
};

static struct kept {
	uintptr_t start;
	const char *path; /* NULL once it is pinned */
} kept[MOST_KEPT];

static __thread int unloading;

static int search_visit(struct dl_phdr_info *info, size_t size, void *data)
{
	struct search *search = data;
	struct object object = {.path = info->dlpi_name,
				.bias = info->dlpi_addr,
				.headers = info->dlpi_phdr,
				.header_count = info->dlpi_phnum};
	uintptr_t start = UINTPTR_MAX;
	uintptr_t end = 0;

	(void)size;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &info->dlpi_phdr[i];
		uintptr_t address = object.bias + header->p_vaddr;

		if (header->p_type == PT_DYNAMIC)
			object.dynamic = (const ElfW(Dyn) *)address;
		if (header->p_type == PT_LOAD && address < start)
			start = address;
		if (header->p_type == PT_LOAD && address + header->p_memsz > end)
			end = address + header->p_memsz;
	}
	object.start = start;
	object.bytes = end > start ? end - start : 0;
	if (!search->accept(&object, search))
		return 0;
	search->found = object;
	return 1;
}

static bool search_run(struct search *search)
{
	return dl_iterate_phdr(search_visit, search) != 0;
}

static bool accept_holder(const struct object *object, struct search *search)
{
	return object_holds(object, search->address);
}

bool object_at(const void *address, struct object *object)
{
	struct search search = {.accept = accept_holder, .address = address};
	bool found = search_run(&search);

	*object = search.found;
	return found;
}

static bool object_is_own(const struct object *object)
{
	return object_holds(object, kept);
}

bool address_is_own(const void *address)
{
	struct object object;

	return object_at(address, &object) && object_is_own(&object);
}

static const ElfW(Nhdr) * notes_build_id(const char *notes, size_t bytes, size_t alignment)
{
	for (size_t at = 0; at + sizeof(ElfW(Nhdr)) + sizeof(ELF_NOTE_GNU) <= bytes;) {
		const ElfW(Nhdr) *note = (const void *)(notes + at);
		size_t content = (at + sizeof(*note) + note->n_namesz + alignment - 1) & -alignment;

		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof(ELF_NOTE_GNU) &&
		    strcmp((const char *)(note + 1), ELF_NOTE_GNU) == 0 &&
		    content + note->n_descsz <= bytes)
			return note;
		at = (content + note->n_descsz + alignment - 1) & -alignment;
	}
	return NULL;
}

/* Tools that edit a file may leave its notes outside what is loaded. */
static bool segment_is_loaded(const struct object *object, const ElfW(Phdr) * segment)
{
	for (const ElfW(Phdr) *at = object->headers; at < object->headers + object->header_count;
	     at++)
		if (at->p_type == PT_LOAD && at->p_flags & PF_R &&
		    segment->p_vaddr >= at->p_vaddr &&
		    segment->p_vaddr + segment->p_filesz <= at->p_vaddr + at->p_filesz)
			return true;
	return false;
}

size_t object_build_id(const struct object *object, void *id, size_t most_bytes)
{
	for (const ElfW(Phdr) *at = object->headers; at < object->headers + object->header_count;
	     at++) {
		if (at->p_type != PT_NOTE || !segment_is_loaded(object, at))
			continue;

		const ElfW(Nhdr) *note = notes_build_id((const char *)(object->bias + at->p_vaddr),
							at->p_filesz, at->p_align == 8 ? 8 : 4);

		if (!note)
			continue;
		if (note->n_descsz < most_bytes)
			most_bytes = note->n_descsz;
		memcpy(id, (const char *)(note + 1) + sizeof(ELF_NOTE_GNU), most_bytes);
		return most_bytes;
	}
	return 0;
}

static uintptr_t dynamic_value(const struct object *object, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader relocates these in place, unless the section is read-only. */
static const void *dynamic_pointer(const struct object *object, ElfW(Sxword) tag)
{
	uintptr_t value = dynamic_value(object, tag);

	if (value && !object_holds(object, (const void *)value))
		value += object->bias;
	return (const void *)value;
}

static void *symbol_function(const struct object *object, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = (const ElfW(Sym) *)dynamic_pointer(object, DT_SYMTAB) + index;
	const char *strings = dynamic_pointer(object, DT_STRTAB);
	const ElfW(Half) *versions = dynamic_pointer(object, DT_VERSYM);

	if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    (versions && versions[index] & VERSION_HIDDEN) ||
	    strcmp(strings + symbol->st_name, name) != 0)
		return NULL;
	return (void *)(object->bias + symbol->st_value);
}

static void *function_by_gnu_hash(const struct object *object, const uint32_t *table,
				  const char *name)
{
	uint32_t bucket_count = table[0];
	uint32_t first_symbol = table[1];
	const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)&table[4] + table[2]);
	const uint32_t *chain = buckets + bucket_count;
	uint32_t hash = 5381;

	for (const char *c = name; *c; c++)
		hash = hash * 33 + (uint8_t)*c;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i && i >= first_symbol;
	     i++) {
		uint32_t link = chain[i - first_symbol];
		void *function = (link | 1) == (hash | 1) ? symbol_function(object, i, name) : NULL;

		if (function || link & 1)
			return function;
	}
	return NULL;
}

static void *function_by_hash(const struct object *object, const uint32_t *table, const char *name)
{
	const uint32_t *buckets = &table[2];
	const uint32_t *chain = buckets + table[0];
	uint32_t hash = 0;
	void *function = NULL;

	for (const char *c = name; *c; c++) {
		hash = (hash << 4) + (uint8_t)*c;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	for (uint32_t i = table[0] ? buckets[hash % table[0]] : 0; i && !function; i = chain[i])
		function = symbol_function(object, i, name);
	return function;
}

void *object_function(const struct object *object, const char *name)
{
	const uint32_t *table = dynamic_pointer(object, DT_GNU_HASH);

	if (table)
		return function_by_gnu_hash(object, table, name);
	table = dynamic_pointer(object, DT_HASH);
	return table ? function_by_hash(object, table, name) : NULL;
}

static bool accept_exporter(const struct object *object, struct search *search)
{
	if (object_is_own(object)) {
		search->past_own = true;
		return false;
	}
	search->address = search->past_own ? object_function(object, search->name) : NULL;
	return search->address && search->skip-- == 0;
}

void *objects_function_next(const char *name)
{
	struct search search = {.accept = accept_exporter, .name = name};

	return search_run(&search) ? (void *)search.address : NULL;
}

bool objects_export(const char *name)
{
	return search_run(
		&(struct search){.accept = accept_exporter, .name = name, .past_own = true});
}

static bool relocations_reach(const struct object *caller, ElfW(Sxword) table_tag,
			      ElfW(Sxword) size_tag, const struct object *object)
{
	const ElfW(Rela) *table = dynamic_pointer(caller, table_tag);
	size_t count = table ? dynamic_value(caller, size_tag) / sizeof(*table) : 0;

	for (size_t i = 0; i < count; i++) {
		const void *target;

		if (!ELF64_R_SYM(table[i].r_info))
			continue;
		/* A copy relocation's place may be smaller than a pointer. */
		if (table[i].r_offset % sizeof(target))
			continue;
		target = *(const void *volatile const *)(caller->bias + table[i].r_offset);
		if (object_holds(object, target))
			return true;
	}
	return false;
}

static bool accept_bound(const struct object *object, struct search *search)
{
	const struct object *caller = search->caller;

	return object_function(object, search->name) &&
	       (object->start == caller->start ||
		relocations_reach(caller, DT_JMPREL, DT_PLTRELSZ, object) ||
		relocations_reach(caller, DT_RELA, DT_RELASZ, object));
}

static bool accept_needed(const struct object *object, struct search *search)
{
	uintptr_t soname = dynamic_value(object, DT_SONAME);
	const char *own_strings = dynamic_pointer(object, DT_STRTAB);
	const char *strings = dynamic_pointer(search->caller, DT_STRTAB);

	if (!soname || !object_function(object, search->name))
		return false;
	for (const ElfW(Dyn) *entry = search->caller->dynamic; entry && entry->d_tag != DT_NULL;
	     entry++)
		if (entry->d_tag == DT_NEEDED &&
		    strcmp(strings + entry->d_un.d_val, own_strings + soname) == 0)
			return true;
	return false;
}

bool object_provider(const struct object *caller, const char *landmark, struct object *provider)
{
	struct search search = {.accept = accept_bound, .name = landmark, .caller = caller};

	if (!search_run(&(struct search){
		    .accept = accept_exporter, .name = landmark, .past_own = true, .skip = 1}))
		return false;

	bool found = search_run(&search);

	if (!found) {
		search.accept = accept_needed;
		found = search_run(&search);
	}
	*provider = search.found;
	return found;
}

bool object_keep(const void *address)
{
	struct object object;

	if (!object_at(address, &object) || !*object.path)
		return true;
	for (size_t i = 0; i < MOST_KEPT; i++) {
		uintptr_t start = shared_load(kept[i].start);

		if (!start && unloading)
			return false;
		if (!start && shared_replace(kept[i].start, &start, object.start))
			shared_store(kept[i].path, object.path);
		if (!start || start == object.start)
			break;
	}
	return true;
}

void objects_unload_begin(void)
{
	for (size_t i = 0; i < MOST_KEPT; i++) {
		const char *path = shared_load(kept[i].path);

		if (path && dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
			shared_store(kept[i].path, NULL);
	}
	unloading++;
}

void objects_unload_end(void)
{
	unloading--;
}
