// faulty_holder SEED FILE corrupt|stall
// Serves two chunks as it should, and then goes wrong. It prints its peer id when it is ready, and
// "now" when it goes wrong. It ends with its standard input.

#include "models/faulty_holder.hpp"

#include <cstdio>

int main(int argc, char** argv) try {
  using namespace hivekad;
  if (argc != 4) return 2;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const bool corrupts = std::string_view(argv[3]) == "corrupt";
  const auto tamper = [&](int count, std::string& reply) {
    if (count <= 2) return true;
    if (count == 3) std::puts("now");
    reply.back() ^= 1;
    return corrupts;
  };
  const test::FaultyHolder holder(
      Node::start({.initial_peers = {argv[1]}, .client_only = true}).value(),
      models::Source::open(argv[2], {}).value(), tamper);
  std::puts(holder.peer().to_string().c_str());
  std::getchar();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
