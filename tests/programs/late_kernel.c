// A loop whose ninth step is the first to launch a second kernel.
#include "common.h"

int main(void) {
    set_up(0);
    const cl_kernel add = kernel;
    create_kernel("spin", 1);
    const cl_kernel spin = kernel;
    for (int step = 1; step <= 24; step++) {
        kernel = add;
        launch(1);
        kernel = spin;
        launch(step == 9);
        read_first();
    }
    return 0;
}
