// Cannot start without plugin.dll.
#include <stdint.h>

__declspec(dllimport) intptr_t run_plugin(void);

int main(void) { return (int)run_plugin(); }
