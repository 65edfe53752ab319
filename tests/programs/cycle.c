// cycle COUNT own|none: launches a kernel whose every fourth launch is long, and a second kernel once.
#include "common.h"

int main(int count, char **words) {
    if (count != 3) return 64;
    const int has_events = IS(words[2], "own");
    cl_ulong end;
    set_up(CL_QUEUE_PROFILING_ENABLE);
    launch(1);
    build("__kernel void busy(__global int *out, int rounds) {\n"
          "    int x = get_global_id(0);\n"
          "    for (int i = 0; i < rounds; i++) x = x * x + i;\n"
          "    out[get_global_id(0)] = x;\n"
          "}\n", NULL);
    for (long done = 0; done < atol(words[1]); done++) {
        cl_event event;
        // As OpenCV does.
        CHECK(clReleaseKernel(kernel));
        create_kernel("busy", done % 4 == 1 ? 2000 : 1);
        launch_on(queue, NULL, has_events ? &event : NULL);
        CHECK(clFinish(queue));
        if (!has_events) continue;
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        CHECK(clReleaseEvent(event));
    }
    printf("%d\n", read_first());
    return 0;
}
