#include "symbols/image.h"
#include "gputap/order.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"
/* So that no log has the whole file system searched. */
#define MOST_NAMES 3

struct function {
	uint64_t address, bytes;
	const char *name;
};

struct image *image_new(const struct record *object)
{
	struct image *image = g_new0(struct image, 1);
	const char *text = object->text;

	image->path = g_str_has_prefix(text, "~/")
			      ? g_build_filename(g_get_home_dir(), text + 2, NULL)
			      : g_strdup(text);
	image->name = basename(image->path);
	image->build_id_bytes = MIN(object->field[OBJECT_BUILD_ID_BYTES], sizeof(image->build_id));
	memcpy(image->build_id, &object->field[OBJECT_BUILD_ID_0], image->build_id_bytes);
	image->file_bytes = object->field[OBJECT_FILE_BYTES];
	image->modified_ns = object->field[OBJECT_MODIFIED_NS];
	return image;
}

void image_free(void *data)
{
	struct image *image = data;

	dwarf_end(image->dwarf);
	g_clear_pointer(&image->files, g_ptr_array_unref);
	g_clear_pointer(&image->functions, g_array_unref);
	g_free(image->path);
	g_free(image);
}

static bool image_matches(const struct image *image, Elf *elf, const struct stat *status)
{
	const void *id;
	ssize_t bytes = dwelf_elf_gnu_build_id(elf, &id);
	uint64_t modified_ns =
		status->st_mtim.tv_sec * UINT64_C(1000000000) + status->st_mtim.tv_nsec;

	if (!image->build_id_bytes)
		return bytes == 0 && image->file_bytes == (uint64_t)status->st_size &&
		       image->modified_ns == modified_ns;
	return bytes > 0 && MIN((size_t)bytes, sizeof(image->build_id)) == image->build_id_bytes &&
	       memcmp(id, image->build_id, image->build_id_bytes) == 0;
}

/* A log may come from anyone, so nothing but a regular file is opened on its word. */
static void image_try(struct image *image, const char *path)
{
	struct stat status;

	if (image->dwarf || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return;

	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;

	if (elf && elf_kind(elf) == ELF_K_ELF && image_matches(image, elf, &status)) {
		g_ptr_array_add(image->files, elf);
		/* libdw learns from the descriptor where split and shared debug files are. */
		image->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
		elf_cntl(elf, ELF_C_FDREAD);
	} else {
		elf_end(elf);
	}
	if (image->dwarf &&
	    dwarf_get_units(image->dwarf, NULL, &(Dwarf_CU *){NULL}, NULL, NULL, NULL, NULL) != 0)
		g_clear_pointer(&image->dwarf, dwarf_end);
	if (fd >= 0)
		close(fd);
}

static void image_try_in(struct image *image, const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);

	image_try(image, path);
}

static void image_search(struct image *image, const char *directory)
{
	g_autoptr(GString) by_id = g_string_new(".build-id/");
	g_autofree char *debug_name = g_strconcat(image->name, ".debug", NULL);
	const char *link = NULL;

	for (size_t i = 0; i < image->build_id_bytes; i++)
		g_string_append_printf(by_id, i ? "%02x" : "%02x/", image->build_id[i]);
	image_try_in(image, directory, g_string_append(by_id, ".debug")->str);
	image_try_in(image, directory, image->name);
	image_try_in(image, directory, debug_name);
	if (image->files->len)
		link = dwelf_elf_gnu_debuglink(image->files->pdata[0], &(GElf_Word){0});
	if (link)
		image_try_in(image, directory, link);
}

static void image_search_beside(struct image *image, const char *beside)
{
	g_autofree char *hidden = g_build_filename(beside, ".debug", NULL);
	g_autofree char *mirrored = g_build_filename(SYSTEM_DEBUG_DIRECTORY, beside, NULL);

	image_search(image, beside);
	image_search(image, hidden);
	image_search(image, mirrored);
}

/* A * stands for a user's name. The reader's own comes first, and needs no directory listed. */
static void image_search_users(struct image *image, const char *beside)
{
	g_auto(GStrv) pieces = g_strsplit(beside, "*", -1);
	g_autofree char *own = g_strjoinv(g_get_user_name(), pieces);
	glob_t found = {0};

	image_search_beside(image, own);
	if (image->files->len || g_strv_length(pieces) > MOST_NAMES + 1 || strpbrk(beside, "?["))
		return;
	glob(beside, GLOB_NOESCAPE | GLOB_ONLYDIR, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && !image->files->len; i++)
		image_search_beside(image, found.gl_pathv[i]);
	globfree(&found);
}

static void image_find_files(struct image *image)
{
	const char *listed = g_getenv("GPUTAP_SYMBOLS");
	g_auto(GStrv) given = g_strsplit(listed ? listed : "", ":", -1);
	g_autofree char *beside = g_path_get_dirname(image->path);

	image_search_beside(image, beside);
	if (strchr(beside, '*'))
		image_search_users(image, beside);
	/* libc is at the bottom of every stack, and its debug file takes 50 ms to unpack. */
	if (!g_str_has_prefix(image->name, "libc.so"))
		image_search(image, SYSTEM_DEBUG_DIRECTORY);
	for (char **directory = given; *directory; directory++)
		image_search(image, *directory);
}

static void image_read_table(struct image *image, Elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(section, &header) ||
	    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
		return;

	Elf_Data *data = elf_getdata(section, NULL);

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		struct function function = {symbol.st_value, symbol.st_size,
					    elf_strptr(elf, header.sh_link, symbol.st_name)};

		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
		    function.bytes && function.name)
			g_array_append_val(image->functions, function);
	}
}

static int function_compare(const void *first, const void *second)
{
	const struct function *a = first, *b = second;

	return ORDER(a->address, b->address);
}

static int function_locate(const void *address, const void *element)
{
	const struct function *function = element;
	uint64_t at = *(const uint64_t *)address;

	return at < function->address ? -1 : at - function->address >= function->bytes;
}

static void file_free(void *elf)
{
	elf_end(elf);
}

void image_load(struct image *image)
{
	if (image->files)
		return;
	elf_version(EV_CURRENT);
	image->files = g_ptr_array_new_with_free_func(file_free);
	image->functions = g_array_new(FALSE, FALSE, sizeof(struct function));
	image_find_files(image);
	for (size_t i = 0; i < image->files->len; i++)
		for (Elf_Scn *at = NULL; (at = elf_nextscn(image->files->pdata[i], at));)
			image_read_table(image, image->files->pdata[i], at);
	g_array_sort(image->functions, function_compare);
}

const char *image_function(const struct image *image, uint64_t address)
{
	const GArray *all = image->functions;
	const struct function *found =
		all->len ? bsearch(&address, all->data, all->len, sizeof(*found), function_locate)
			 : NULL;

	return found ? found->name : NULL;
}
