#include "main/programs.hpp"

int main(int argc, char** argv) {
  return hivekad::tools::dhttool_main(argc, argv);
}
