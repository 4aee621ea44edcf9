// Linked into the program by `make races`. It stalls threads at random around I/O and wake-ups, as a busy machine
// does now and then, so that a race that fails a test once in months fails it within a few runs.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

// Each thread draws one of these, and stalls at one call in that many. Races show where one is slow and another fast.
static const uint64_t ODDS[] = {4, 12, 40, 40, 200, 200, 2000, 2000};
static const uint64_t DISK_ODDS = 10;

static _Thread_local struct {
    uint64_t random, odds, began, stalled;
} thread __attribute__((tls_model("initial-exec")));

static uint64_t microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// This is xorshift, since `rand` takes a lock, which a forked child may inherit.
static uint64_t below(uint64_t end) {
    thread.random ^= thread.random << 13;
    thread.random ^= thread.random >> 7;
    thread.random ^= thread.random << 17;
    return (thread.random >> 11) % end;
}

// Stalls for up to 0.1 s. Beyond its first 0.25 s, a thread loses at most half its time, so that no test times out.
static void maybe_stall(int is_disk) {
    int error = errno;
    if (!thread.random) {
        thread.began = microseconds();
        thread.random = (thread.began * 0x9E3779B97F4A7C15) | 1;
        thread.odds = ODDS[below(sizeof ODDS / sizeof *ODDS)];
    }
    if (below(is_disk && thread.odds > DISK_ODDS ? DISK_ODDS : thread.odds) == 0 &&
        thread.stalled < 250000 + (microseconds() - thread.began) / 2) {
        uint64_t length = 100 << below(11);
        thread.stalled += length;
        usleep(length);
    }
    errno = error;
}

#define STALL_AROUND(type, name, is_disk, parameters, arguments) \
    type name parameters {                                       \
        static type(*real) parameters;                           \
        if (!real) real = dlsym(RTLD_NEXT, #name);               \
        maybe_stall(is_disk);                                    \
        type result = real arguments;                            \
        maybe_stall(is_disk);                                    \
        return result;                                           \
    }

STALL_AROUND(ssize_t, write, 0, (int fd, const void *data, size_t size), (fd, data, size))
STALL_AROUND(ssize_t, writev, 0, (int fd, const struct iovec *parts, int count), (fd, parts, count))
STALL_AROUND(ssize_t, send, 0, (int fd, const void *data, size_t size, int flags), (fd, data, size, flags))
STALL_AROUND(ssize_t, recv, 0, (int fd, void *data, size_t size, int flags), (fd, data, size, flags))
STALL_AROUND(ssize_t, sendmsg, 0, (int fd, const struct msghdr *message, int flags), (fd, message, flags))
STALL_AROUND(ssize_t, recvmsg, 0, (int fd, struct msghdr *message, int flags), (fd, message, flags))
STALL_AROUND(int, epoll_wait, 0, (int fd, struct epoll_event *events, int count, int ms), (fd, events, count, ms))
STALL_AROUND(int, rename, 0, (const char *from, const char *to), (from, to))
STALL_AROUND(int, unlink, 0, (const char *path), (path))
STALL_AROUND(int, flock, 0, (int fd, int operation), (fd, operation))
STALL_AROUND(int, fsync, 1, (int fd), (fd))
STALL_AROUND(int, fdatasync, 1, (int fd), (fd))

// Rust's locks and channels wait and wake through this.
long syscall(long number, ...) {
    static long (*real)(long, ...);
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) words[i] = va_arg(list, long);
    va_end(list);
    long result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_futex) maybe_stall(0);
    return result;
}
