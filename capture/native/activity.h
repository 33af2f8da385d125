// Which records CUPTI makes.
#pragma once
#include <stdbool.h>

// `is_late`: CUDA was in use before now.
bool activity_enable(bool is_late);
// Operations that are in flight still get their records.
void activity_disable(void);
