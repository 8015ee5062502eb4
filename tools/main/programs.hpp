#pragma once

namespace hivekad::tools {

int dhtnode_main(int argc, char** argv);
int dhttool_main(int argc, char** argv);

}  // namespace hivekad::tools
