"""The system calls that confined code may make, with their numbers on x86_64 and on arm64."""

Calls = dict[str, tuple[int, int | None]]

# For each machine: its column below, and its AUDIT_ARCH value.
MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

# All that a step needs once its modules are loaded.
COMPUTING: Calls = {
    "read": (0, 63),
    "write": (1, 64),
    "readv": (19, 65),
    "writev": (20, 66),
    "pread64": (17, 67),
    "lseek": (8, 62),
    "close": (3, 57),
    "brk": (12, 214),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "mremap": (25, 216),
    "munmap": (11, 215),
    "madvise": (28, 233),
    "futex": (202, 98),
    "fcntl": (72, 25),
    "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "sigaltstack": (131, 132),
    "restart_syscall": (219, 128),
    "clock_gettime": (228, 113),
    "clock_getres": (229, 114),
    "gettimeofday": (96, 169),
    "clock_nanosleep": (230, 115),
    "nanosleep": (35, 101),
    "getrandom": (318, 278),
    "getpid": (39, 172),
    "gettid": (186, 178),
    "getuid": (102, 174),
    "geteuid": (107, 175),
    "getgid": (104, 176),
    "getegid": (108, 177),
    "getcwd": (79, 17),
    "uname": (63, 160),
    "sysinfo": (99, 179),
    "sched_getaffinity": (204, 123),
    "sched_yield": (24, 124),
    "exit": (60, 93),
    "exit_group": (231, 94),
}

# For imports. Landlock decides which files.
READING: Calls = {
    "open": (2, None),
    "openat": (257, 56),
    "stat": (4, None),
    "lstat": (6, None),
    "fstat": (5, 80),
    "newfstatat": (262, 79),
    "getdents64": (217, 61),
}

# For the warm parent alone.
FORKING: Calls = {
    "clone": (56, 220),
    "fork": (57, None),
    "set_robust_list": (273, 99),
    "set_tid_address": (218, 96),
    "wait4": (61, 260),
    "kill": (62, 129),
    "getppid": (110, 173),
    "prctl": (157, 167),
    "recvmsg": (47, 212),
    "poll": (7, None),
    "ppoll": (271, 73),
    "dup2": (33, None),
    "dup3": (292, 24),
    "setitimer": (38, 103),
}
