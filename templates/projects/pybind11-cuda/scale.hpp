#pragma once

#include <vector>

bool has_gpu();
void scale_on_gpu(std::vector<float>& values, float factor);
