// An NVML whose start fails with the code in NVML_INIT_RETURNS.
#include <stdlib.h>

int nvmlInit_v2(void) { return atoi(getenv("NVML_INIT_RETURNS")); }
const char *nvmlErrorString(int code) { return "it fails"; }
