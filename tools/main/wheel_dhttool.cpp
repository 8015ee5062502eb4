// Both programs in one file, so that a wheel does not carry the libraries once for each.

#include <string_view>

#include <sys/prctl.h>

#include "main/programs.hpp"

int main(int argc, char** argv) {
  // wheel_dhtnode.cpp starts us under the daemon's name.
  if (argc == 0 || argv[0] != std::string_view("dhtnode")) {
    return hivekad::tools::dhttool_main(argc, argv);
  }
  prctl(PR_SET_NAME, argv[0]);  // For top and pkill.
  return hivekad::tools::dhtnode_main(argc, argv);
}
