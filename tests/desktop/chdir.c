// Preloaded ahead of umockdev, whose own `chdir` takes a lock. A child calls it between `fork` and `exec`, and
// would wait forever if another thread of its parent held that lock at the fork.
#include <sys/syscall.h>
#include <unistd.h>

int chdir(const char *path) {
    return (int)syscall(SYS_chdir, path);
}
