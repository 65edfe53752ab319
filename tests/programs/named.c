// named NAME...: launches a kernel of each name, the Nth of them N times.
#include "common.h"

int main(int count, char **words) {
    static char text[1 << 16];
    for (int i = 1; i < count; i++) {
        size_t length = strlen(text);
        snprintf(text + length, sizeof text - length, "__kernel void %s(__global int *data, int step) { data[get_global_id(0)] += step; }\n", words[i]);
    }
    set_up(0);
    build(text, NULL);
    for (int i = 1; i < count; i++) {
        create_kernel(words[i], i);
        launch(i);
    }
    printf("%d\n", read_first());
    return 0;
}
