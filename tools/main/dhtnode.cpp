#include "main/programs.hpp"

int main(int argc, char** argv) {
  return hivekad::tools::dhtnode_main(argc, argv);
}
