/* The harness must refuse to build this, for its warning. */
int main(void) {
    int unused;
    return 0;
}
