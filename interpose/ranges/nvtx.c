#include "ranges/nvtx.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "hook/define.h"
#include "ranges/registry.h"

typedef const void *export_table_function(uint32_t id);
typedef int initialize_function(export_table_function *export_table);

/* The other tool's, if there is one */
static initialize_function *tool;
static struct {
#define TOOL_MEMBER(name, module, index) void *name;
	INJECTION_FUNCTIONS(TOOL_MEMBER)
} theirs;

/* The other tool's answer, or NVTX's own where there is no such function. */
#define FORWARD(type, name, unanswered, parameters, ...)                                           \
	(shared_load(theirs.name) ? ((type(*) parameters)shared_load(theirs.name))(__VA_ARGS__)    \
				  : (type)(unanswered))

/* A tool must be given no id or handle that it did not make. */
#define IF_ALONE(ours) (shared_load(tool) ? 0 : (ours))

/* As UTF-8, whatever the locale. */
static const char *text_of_wide(const wchar_t *wide, char text[RANGE_NAME_BYTES])
{
	char *at = text;

	for (; wide && *wide && at + 4 < text + RANGE_NAME_BYTES; wide++) {
		uint32_t code = *wide & 0x1fffff;
		int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

		*at++ = (char)(more ? 0xff80 >> more | code >> 6 * more : code);
		while (more--)
			*at++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	}
	*at = '\0';
	return text;
}

static const char *text_of_event(const struct injection_event *event, char text[RANGE_NAME_BYTES])
{
	int type = event && event->size >= sizeof(*event) ? event->message_type : 0;

	if (type == INJECTION_MESSAGE_WIDE)
		return text_of_wide(event->message, text);
	if (type != INJECTION_MESSAGE_REGISTERED)
		return type == INJECTION_MESSAGE_NARROW ? event->message : NULL;
	registry_read(event->message, text);
	return text;
}

static const char *text_of_narrow(const char *message, const char *unused)
{
	(void)unused;
	return message;
}

static uint64_t id_next(void)
{
	static uint64_t last;

	return shared_add(last, 1);
}

/* The same text has the same handle, which the program cannot look into. */
static const void *handle_of(const char *text)
{
	return text ? table_key(NULL, text, strlen(text)) : NULL;
}

#define WITH_MESSAGE(Mark, Start, Push, text_of, domain, parameters, ...)                          \
	static void on_##Mark parameters                                                           \
	{                                                                                          \
		char text[RANGE_NAME_BYTES];                                                       \
                                                                                                   \
		range_mark(text_of(message, text));                                                \
		FORWARD(void, Mark, 0, parameters, __VA_ARGS__);                                   \
	}                                                                                          \
                                                                                                   \
	static uint64_t on_##Start parameters                                                      \
	{                                                                                          \
		char text[RANGE_NAME_BYTES];                                                       \
		uint64_t id =                                                                      \
			FORWARD(uint64_t, Start, IF_ALONE(id_next()), parameters, __VA_ARGS__);    \
                                                                                                   \
		if (id)                                                                            \
			range_start(id, text_of(message, text));                                   \
		return id;                                                                         \
	}                                                                                          \
                                                                                                   \
	static int on_##Push parameters                                                            \
	{                                                                                          \
		char text[RANGE_NAME_BYTES];                                                       \
                                                                                                   \
		range_push(domain, text_of(message, text));                                        \
		return FORWARD(int, Push, INJECTION_UNTRACKED, parameters, __VA_ARGS__);           \
	}

WITH_MESSAGE(MarkA, RangeStartA, RangePushA, text_of_narrow, NULL, (const char *message), message)
WITH_MESSAGE(MarkW, RangeStartW, RangePushW, text_of_wide, NULL, (const wchar_t *message), message)
WITH_MESSAGE(MarkEx, RangeStartEx, RangePushEx, text_of_event, NULL, (const void *message), message)
WITH_MESSAGE(DomainMarkEx, DomainRangeStartEx, DomainRangePushEx, text_of_event, domain,
	     (const void *domain, const void *message), domain, message)

static void on_RangeEnd(uint64_t id)
{
	range_stop(id);
	FORWARD(void, RangeEnd, 0, (uint64_t), id);
}

static void on_DomainRangeEnd(const void *domain, uint64_t id)
{
	range_stop(id);
	FORWARD(void, DomainRangeEnd, 0, (const void *, uint64_t), domain, id);
}

static int on_RangePop(void)
{
	range_pop(NULL);
	return FORWARD(int, RangePop, INJECTION_UNTRACKED, (void), );
}

static int on_DomainRangePop(const void *domain)
{
	range_pop(domain);
	return FORWARD(int, DomainRangePop, INJECTION_UNTRACKED, (const void *), domain);
}

#define WITH_HANDLE(Register, Create, text_of, type)                                               \
	static const void *on_##Register(const void *domain, type string)                          \
	{                                                                                          \
		char room[RANGE_NAME_BYTES] = "";                                                  \
		const char *text = text_of(string, room);                                          \
		const void *handle = FORWARD(const void *, Register, IF_ALONE(handle_of(text)),    \
					     (const void *, type), domain, string);                \
                                                                                                   \
		registry_add(handle, text);                                                        \
		return handle;                                                                     \
	}                                                                                          \
                                                                                                   \
	static const void *on_##Create(type name)                                                  \
	{                                                                                          \
		char room[RANGE_NAME_BYTES] = "";                                                  \
                                                                                                   \
		return FORWARD(const void *, Create, IF_ALONE(handle_of(text_of(name, room))),     \
			       (type), name);                                                      \
	}

WITH_HANDLE(DomainRegisterStringA, DomainCreateA, text_of_narrow, const char *)
WITH_HANDLE(DomainRegisterStringW, DomainCreateW, text_of_wide, const wchar_t *)

static const struct function {
	int module;
	unsigned index;
	void *ours;
	void **theirs;
} functions[] = {
#define FUNCTION_ROW(name, module, index)                                                          \
	{INJECTION_MODULE_##module, index, (void *)on_##name, &theirs.name},
	INJECTION_FUNCTIONS(FUNCTION_ROW)};

/* NULL if this copy of NVTX is too old to have it. */
static void **function_slot(const struct function *function, export_table_function *export_table)
{
	const struct injection_callbacks *callbacks = export_table(INJECTION_CALLBACKS);
	void ***table = NULL;
	unsigned count = 0;

	if (!callbacks || callbacks->size < sizeof(*callbacks) ||
	    !callbacks->module_table(function->module, &table, &count))
		return NULL;
	return function->index < count ? table[function->index] : NULL;
}

/* Each library that uses NVTX has a copy of it, and comes here once. */
static int initialize(export_table_function *export_table)
{
	initialize_function *first = shared_load(tool);
	void **slots[ARRAY_LENGTH(functions)];
	void *before[ARRAY_LENGTH(functions)];

	for (size_t i = 0; i < ARRAY_LENGTH(functions); i++) {
		slots[i] = function_slot(&functions[i], export_table);
		before[i] = slots[i] ? *slots[i] : NULL;
	}

	int status = first ? first(export_table) : 1;

	for (size_t i = 0; status && i < ARRAY_LENGTH(functions); i++) {
		void *given = slots[i] && *slots[i] != before[i] ? *slots[i] : NULL;
		void *known = NULL;

		/* A tool that gives each copy functions of its own keeps all but the first's. */
		if (slots[i] &&
		    (shared_replace(*functions[i].theirs, &known, given) || known == given))
			shared_store(*slots[i], functions[i].ours);
	}
	return status;
}

static bool alone; /* the program holds handles that no other tool would know */

EXPORT initialize_function InitializeInjectionNvtx2;
int InitializeInjectionNvtx2(export_table_function *export_table)
{
	if (shared_load(tool) || !ranges_are_wanted())
		return 0;
	shared_store(alone, true);
	return initialize(export_table);
}

void *nvtx_wrap_tool(void *function)
{
	initialize_function *known = NULL;

	if (!ranges_are_wanted() || shared_load(alone) || !object_keep(function))
		return function;
	return shared_replace(tool, &known, function) || known == function ? (void *)initialize
									   : function;
}

/* Not setenv(). Other libraries may have started threads that are reading the old list, and bash
 * has a setenv() of its own, after which its getenv() finds nothing until main() has run. */
static void variable_add(const char *path)
{
	static char **list __attribute__((used)); /* reachable, for leak checkers */
	size_t count = 0;

	while (environ && environ[count])
		count++;
	list = calloc(count + 2, sizeof(*list));
	if (!list || asprintf(&list[count], INJECTION_VARIABLE "=%s", path) < 0)
		return;
	while (count--)
		list[count] = environ[count];
	shared_store(environ, list);
}

__attribute__((constructor)) static void nvtx_offer(void)
{
	const char *wanted = getenv("GPUTAP_RANGES");
	int kept_errno = errno;
	struct object self;

	if (getenv(INJECTION_VARIABLE) || (wanted && strcmp(wanted, "off") == 0) ||
	    !object_at(&tool, &self))
		return;

	char *path = realpath(self.path, NULL);

	if (path)
		variable_add(path);
	free(path);
	errno = kept_errno;
}
