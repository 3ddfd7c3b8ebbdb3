#include "toolkit/import/hardware.h"

#define NVIDIA "gpu", "nvlink", "nvswitch"

const tt_hardware tt_v100 = {"a V100", NVIDIA, 900, 25, 16, 10, 100, 125, 6, false};
const tt_hardware tt_a100 = {"an A100", NVIDIA, 2039, 25, 31, 16, 200, 312, 12, false};
const tt_hardware tt_h100 = {"an H100", NVIDIA, 3350, 25, 63, 22, 400, 989, 18, true};
const tt_hardware tt_b200 = {"a B200", NVIDIA, 8000, 50, 63, 40, 400, 2250, 18, true};
const tt_hardware tt_mi300x = {"an MI300X", "gpu", "xgmi", "switch", 5300, 64,
                               63,          22,    400,    1307,     7,    false};
const tt_hardware tt_910b = {
    "an Ascend 910B", "npu", "hccs", "switch", 1600, 28, 31, 16, 200, 320, 7, false};
const tt_hardware tt_cpu_core = {"a CPU core", "core", "memory", "switch", 20,   10, 8,
                                 16,           25,     0.064,    1,        false};
