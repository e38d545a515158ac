// The names of the CUDA driver's constants.
#pragma once

#include <string>
#include <string_view>

namespace pycudadbg::core {

// "CUDA_ERROR_OUT_OF_MEMORY". One from a later CUDA is given by its number.
std::string cuda_result_name(int result);
std::string cuda_attribute_name(int attribute);

// A number, or a name in any case, with or without its prefix. They fail with a finding.
int parse_cuda_error(std::string_view text);
int parse_cuda_attribute(std::string_view text);

}  // namespace pycudadbg::core
