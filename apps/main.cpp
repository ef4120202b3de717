#include "apps/cli/dispatch.hpp"

int main(int argc, char** argv) { return rldecon::app::run_command({argv + 1, argv + argc}); }
