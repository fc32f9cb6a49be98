/* An endless TCP stream under Linux's CUBIC. Usage: cubic receive ADDRESS | send ADDRESS */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char bytes[1 << 16];
    if (argc != 3) return fprintf(stderr, "usage: cubic receive|send ADDRESS\n"), 2;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(5001), .sin_addr = {inet_addr(argv[2])}};
    int stream = socket(AF_INET, SOCK_STREAM, 0);
    if (setsockopt(stream, IPPROTO_TCP, TCP_CONGESTION, "cubic", 5)) return perror("cubic"), 1;
    if (!strcmp(argv[1], "send")) {
        if (connect(stream, (struct sockaddr *)&address, sizeof address)) return perror("connect"), 1;
        while (write(stream, bytes, sizeof bytes) > 0) {}
    } else {
        if (bind(stream, (struct sockaddr *)&address, sizeof address) || listen(stream, 1)) return perror("listen"), 1;
        stream = accept(stream, NULL, NULL);
        while (read(stream, bytes, sizeof bytes) > 0) {}
    }
    return 0;
}
