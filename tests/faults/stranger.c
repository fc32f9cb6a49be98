/* Usage: stranger segment NAME | memory PID
 * What another user's process gets from a test's job: from the socket on which a node's first rank hands out
 * the segment, or from a rank's process. It prints each thing that it was given. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

static void segment(const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    int stream = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(stream, (void *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length)) err(1, "%s", name);
    puts("connected"), fflush(stdout);
    char byte, control[CMSG_SPACE(sizeof(int))];
    struct iovec part = {&byte, 1};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    if (recvmsg(stream, &message, 0) > 0) puts("the segment");
}

static void memory(int pid) {
    char path[64], byte;
    /* An address that is not mapped: EFAULT means that the kernel allowed the look. */
    struct iovec here = {&byte, 1}, there = {NULL, 1};
    if (process_vm_readv(pid, &here, 1, &there, 1, 0) >= 0 || errno == EFAULT) puts("process_vm_readv");
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    if (open(path, O_RDONLY) >= 0) puts("mem");
    for (int fd = 0; fd < 64; fd++) {
        snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
        if (open(path, O_PATH) >= 0) return (void)puts("descriptors");
    }
}

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "usage: stranger segment NAME | memory PID");
    if (!strcmp(argv[1], "segment")) segment(argv[2]);
    else memory(atoi(argv[2]));
}
