// Launches as many kernels as each line of its input says, and answers with the total so far.
// With an argument, it counts signals and carries on.
#include "common.h"

static volatile int signals;

static void count_signal(int number) { signals++; }

int main(int count, char **words) {
    char line[32];
    set_up(0);
    signal(SIGINT, count > 1 ? count_signal : SIG_DFL);
    signal(SIGTERM, count > 1 ? count_signal : SIG_DFL);
    while (fgets(line, sizeof line, stdin)) {
        launch(atol(line));
        printf("%d launches, %d signals\n", read_first(), signals);
    }
    return 0;
}
