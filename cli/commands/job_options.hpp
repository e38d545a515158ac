// The command line's options for background jobs.
#pragma once

#include <CLI/App.hpp>

#include "cli/background/starting.hpp"

namespace pycudadbg::cli {

CLI::Option* add_seconds(CLI::App& parser, const char* name, double& seconds, double least, const char* help);
std::vector<CLI::Option*> add_client_options(CLI::App& parser, ClientOptions& options, const char* name_help);
void add_background(CLI::App& parser, BackgroundOptions& options, bool can_stop);

}  // namespace pycudadbg::cli
