/* Modules, which belong to a context and hold functions, and libraries, which belong to none and
 * hold kernels. */

#include "core.h"

struct module {
	struct object object;
	bool is_text;
	GHashTable *entries; /* by name */
	GHashTable *codes;   /* by entry */
};

struct kernel {
	struct code code;
	GHashTable *functions; /* by context id */
};

/* A function may have died with its context already. */
static void code_destroy(void *code)
{
	if (object_peek(code, OBJECT_FUNCTION) || object_peek(code, OBJECT_KERNEL))
		object_destroy(code);
}

static void module_clear(void *object)
{
	struct module *module = object;

	g_hash_table_unref(module->codes);
	g_hash_table_unref(module->entries);
}

static void kernel_clear(void *object)
{
	g_hash_table_unref(((struct kernel *)object)->functions);
}

CUresult module_load(void *out, const void *image, enum object_type type)
{
	struct context *context = NULL;
	bool is_text;

	REQUIRE(out && image);
	if (type == OBJECT_MODULE)
		TRY(context_find(NULL, &context));

	GHashTable *entries = ptx_read_image(image, &is_text);
	REQUIRE_OR(entries, CUDA_ERROR_INVALID_IMAGE);

	struct module *module = object_new(sizeof *module, type, context, module_clear);
	module->is_text = is_text;
	module->entries = entries;
	module->codes = g_hash_table_new_full(NULL, NULL, NULL, code_destroy);
	memcpy(out, &module, sizeof module);
	return CUDA_SUCCESS;
}

static struct code *function_new(struct entry *entry, struct context *context)
{
	struct code *code = object_new(sizeof *code, OBJECT_FUNCTION, context, NULL);

	code->entry = entry;
	return code;
}

static struct code *kernel_new(struct entry *entry)
{
	struct kernel *kernel = object_new(sizeof *kernel, OBJECT_KERNEL, NULL, kernel_clear);

	kernel->code.entry = entry;
	kernel->functions = g_hash_table_new_full(NULL, NULL, NULL, code_destroy);
	return &kernel->code;
}

/* A fat binary may hold machine code that has no PTX, so any name is believed of one. */
static struct entry *module_find_entry(struct module *module, const char *name)
{
	struct entry *entry = g_hash_table_lookup(module->entries, name);

	if (!entry && !module->is_text) {
		entry = entry_new(name, strlen(name));
		g_hash_table_insert(module->entries, entry->name, entry);
	}
	return entry;
}

CUresult module_get_code(void *out, const void *handle, enum object_type type, const char *name)
{
	REQUIRE(out && name);
	FIND(module, module, handle, type);

	struct entry *entry = module_find_entry(module, name);
	REQUIRE_OR(entry, CUDA_ERROR_NOT_FOUND);

	struct code *code = g_hash_table_lookup(module->codes, entry);
	if (!code) {
		code = type == OBJECT_MODULE ? function_new(entry, module->object.owner)
					     : kernel_new(entry);
		g_hash_table_insert(module->codes, entry, code);
	}
	memcpy(out, &code, sizeof code);
	return CUDA_SUCCESS;
}

CUresult kernel_get_function(CUfunction *out, CUkernel handle, struct context *context)
{
	FIND(kernel, kernel, handle, OBJECT_KERNEL);

	struct code *function = g_hash_table_lookup(kernel->functions, (void *)context->id);
	if (!function) {
		function = function_new(kernel->code.entry, context);
		g_hash_table_insert(kernel->functions, (void *)context->id, function);
	}
	return GIVE(out, (CUfunction)function);
}

/* Asking is the only way to tell a kernel from a function, so a wrong guess is no misuse. */
CUresult code_get_name(const char **name, const void *handle, enum object_type type)
{
	const struct code *code = object_peek(handle, type);

	REQUIRE_OR(code, CUDA_ERROR_INVALID_HANDLE);
	return GIVE(name, code->entry->name);
}

CUresult code_get_parameter(const void *handle, enum object_type type, size_t index, size_t *offset,
			    size_t *size)
{
	const struct code *code = object_peek(handle, type);

	REQUIRE_OR(code, CUDA_ERROR_INVALID_HANDLE);
	GArray *parameters = code->entry->parameters;
	REQUIRE_OR(parameters, CUDA_ERROR_NOT_SUPPORTED);
	REQUIRE(index < parameters->len);

	const struct parameter *parameter = &g_array_index(parameters, struct parameter, index);
	if (size)
		*size = parameter->size;
	return GIVE(offset, parameter->offset);
}
