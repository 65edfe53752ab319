// two_lines ROUNDS: launches one kernel from two lines, thrice as often from the first, and then reads from a third.
// It prints the three lines' numbers. Every call is made 20 frames down, in helpers.
#include "common.h"

enum { DEPTH = 20, READ_BYTES = 64 };

static void helper_launch(int depth) {
    if (depth) return helper_launch(depth - 1);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ITEMS, NULL, 0, NULL, NULL));
}

static void helper_read(int depth) {
    char bytes[READ_BYTES];
    if (depth) return helper_read(depth - 1);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof bytes, bytes, 0, NULL, NULL));
}

int main(int count, char **words) {
    if (count < 2) return 64;
    int lines[3] = {0};
    set_up(0);
    for (long round = atol(words[1]); round > 0; round--) {
        for (int i = 0; i < 3; i++) helper_launch(DEPTH), lines[0] = __LINE__;
        helper_launch(DEPTH + 1), lines[1] = __LINE__;
        helper_read(DEPTH), lines[2] = __LINE__;
    }
    printf("[%d, %d, %d]\n", lines[0], lines[1], lines[2]);
    return 0;
}
