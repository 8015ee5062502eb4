// Stands in for a link to the dhttool beside it, since a wheel cannot hold links.

#include <cstdio>
#include <filesystem>
#include <string>

#include <unistd.h>

int main(int /*argc*/, char** argv) {
  std::error_code error;
  const auto both =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path() / "dhttool";
  std::string name = "dhtnode";
  argv[0] = name.data();
  if (!error) execv(both.c_str(), argv);
  std::perror("dhtnode: cannot run the dhttool that pip installed beside it");
  return 127;
}
