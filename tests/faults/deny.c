/* Usage: deny EPERM|ENOSYS COMMAND...
 * Runs the command with the calls that a container's seccomp profile may refuse failing in that way. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 3) errx(2, "usage: deny EPERM|ENOSYS COMMAND...");
    int calls[] = {SYS_process_vm_readv, SYS_process_vm_writev, SYS_userfaultfd, SYS_membarrier};
    int error = strcmp(argv[1], "EPERM") ? ENOSYS : EPERM;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) err(2, "no_new_privs");
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        struct sock_filter steps[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
        if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) err(2, "seccomp");
        if (syscall(calls[i], 0, 0, 0, 0, 0, 0) != -1 || errno != error) errx(2, "call %d is not denied", calls[i]);
    }
    execvp(argv[2], argv + 2);
    err(127, "%s", argv[2]);
}
