/* Preloaded, it appends the start and the end of each fsync and fdatasync to the file that FSYNC_LOG names. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int log_file = -1;

__attribute__((constructor)) static void open_log(void) {
    const char *path = getenv("FSYNC_LOG");
    if (path) log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int timed(long call, int file) {
    double began = now();
    int result = syscall(call, file);
    int error = errno;
    dprintf(log_file, "%.6f %.6f\n", began, now());
    errno = error;
    return result;
}

int fsync(int file) { return timed(SYS_fsync, file); }

int fdatasync(int file) { return timed(SYS_fdatasync, file); }
