// Usage: store_writer FOLDER FIRST
// Stores numbered records three at a time until it is killed. After each put it writes the next
// number to its output, as a raw int.

#include <array>
#include <iostream>
#include <string>

#include <poll.h>
#include <unistd.h>

#include <hivekad/storage.hpp>

#include "storage/records.hpp"

int main(int argc, char** argv) try {
  using hivekad::test::numbered;
  if (argc != 3) return 2;
  const auto store = hivekad::open_disk_store(argv[1]).value();
  const int first = std::stoi(argv[2]);
  // The bound keeps a forgotten writer from filling the disk.
  for (int next = first; next < first + 3000;) {
    const std::array batch{numbered(next), numbered(next + 1), numbered(next + 2)};
    for (const auto& receipt : store->put(batch, 0)) {
      if (receipt.verdict != hivekad::Verdict::stored) return 1;
    }
    next += 3;
    if (write(STDOUT_FILENO, &next, sizeof next) < 0) return 1;
  }
  // It holds the folder until it is killed, or the test is gone and the pipe breaks.
  pollfd output{.fd = STDOUT_FILENO};
  poll(&output, 1, -1);
  return 0;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
