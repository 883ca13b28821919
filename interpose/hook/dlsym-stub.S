/* dlsym() takes RTLD_NEXT's and RTLD_DEFAULT's scope from its return address. So the override asks
 * dlsym_choose() which function is to answer, and jumps to it with the program's address in place.
 *
 * Both symbol versions are needed: programs bind to the one that they were linked against, and
 * another preload may ask for the old one by name. */

#if defined(__x86_64__)
#include <cet.h>
#define OLD_DLSYM dlsym@GLIBC_2.2.5
#else
#define OLD_DLSYM dlsym@GLIBC_2.17
#endif

	.text
	.globl gputap_dlsym, gputap_dlsym_old
	.type gputap_dlsym, %function
	.type gputap_dlsym_old, %function
	.symver gputap_dlsym, dlsym@@GLIBC_2.34
	.symver gputap_dlsym_old, OLD_DLSYM
	.p2align 4
gputap_dlsym:
gputap_dlsym_old:
	.cfi_startproc
#if defined(__x86_64__)
	_CET_ENDBR
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	mov %rdi, (%rsp)
	mov %rsi, 8(%rsp)
	call dlsym_choose
	mov (%rsp), %rdi
	mov 8(%rsp), %rsi
	add $24, %rsp
	.cfi_adjust_cfa_offset -24
	jmp *%rax
#else
	hint 34 /* bti c */
	stp x29, x30, [sp, -32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	mov x29, sp
	stp x0, x1, [sp, 16]
	bl dlsym_choose
	mov x16, x0 /* a branch through x16 may land on a function's bti c */
	ldp x0, x1, [sp, 16]
	ldp x29, x30, [sp], 32
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	br x16
#endif
	.cfi_endproc
	.size gputap_dlsym, . - gputap_dlsym
	.size gputap_dlsym_old, . - gputap_dlsym_old

	.section .note.GNU-stack, "", %progbits
