// Notes which functions of an x86-64 program run. Preloaded, it puts a breakpoint at each offset in the file
// $TRACE_FUNCTIONS. The first hit appends that offset to $TRACE_HITS, and takes the breakpoint away.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BREAKPOINT = 0xcc };

static uint8_t *program, *original;
static int hits;

static void on_breakpoint(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    uint64_t offset = (uint8_t *)--*next - program;
    program[offset] = original[offset];
    if (write(hits, &offset, sizeof offset) < 0) abort();
}

// The first object is the program.
static int unprotect(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size, (void)data;
    program = (uint8_t *)object->dlpi_addr;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X)) continue;
        size_t start = part->p_vaddr & -getpagesize(), end = part->p_vaddr + part->p_memsz;
        original = malloc(end);
        if (!original || mprotect(program + start, end - start, PROT_READ | PROT_WRITE | PROT_EXEC)) abort();
        memcpy(original + start, program + start, end - start);
    }
    return 1;
}

__attribute__((constructor)) static void start(void) {
    unsetenv("LD_PRELOAD");
    FILE *functions = fopen(getenv("TRACE_FUNCTIONS"), "re");
    hits = open(getenv("TRACE_HITS"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (!functions || hits < 0) abort();
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_breakpoint, .sa_flags = SA_SIGINFO}, NULL);
    dl_iterate_phdr(unprotect, NULL);
    for (uint64_t offset; fread(&offset, sizeof offset, 1, functions);) program[offset] = BREAKPOINT;
    fclose(functions);
}
