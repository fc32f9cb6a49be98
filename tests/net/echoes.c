/* Runs on a host of the test cluster. For each datagram that comes from h1, it sends an older one to
 * its port again, over loopback: whole, cut off, with a bit of its header flipped, or as noise. */
#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT = 512, HEADER = 48 };
static struct { uint16_t port; size_t length; unsigned char bytes[1500]; } kept[KEPT];

int main(void) {
    int tap = socket(AF_INET, SOCK_RAW, IPPROTO_UDP), out = socket(AF_INET, SOCK_DGRAM, 0);
    if (tap < 0 || out < 0) return perror("socket"), 1;
    for (;;) {
        struct { struct iphdr ip; struct udphdr udp; unsigned char bytes[1500]; } in;
        ssize_t length = recv(tap, &in, sizeof in, 0) - (ssize_t)(sizeof in.ip + sizeof in.udp);
        if (length < HEADER || in.ip.saddr != inet_addr("10.77.0.1")) continue;
        __auto_type old = &kept[rand() % KEPT];
        if (old->length) {
            switch (rand() % 4) {
            case 0: old->length = rand() % old->length; break;
            case 1: old->bytes[rand() % HEADER] ^= 1 << rand() % 8; break;
            case 2: for (size_t i = 0; i < old->length; i++) old->bytes[i] = rand(); break;
            }
            struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = old->port, .sin_addr = {htonl(INADDR_LOOPBACK)}};
            sendto(out, old->bytes, old->length, 0, (struct sockaddr *)&to, sizeof to);
        }
        old->port = in.udp.dest, old->length = length;
        memcpy(old->bytes, in.bytes, length);
    }
}
