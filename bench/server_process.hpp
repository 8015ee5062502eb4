#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string>

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "timing.hpp"

namespace hivekad::bench {

/// The other end of a benchmark, in a process of its own. Make it while there is no other thread.
class ServerProcess {
 public:
  /// What the server has of the benchmark's process.
  struct Parent {
    void tell(const std::string& address) const {
      require(write(link, address.data(), address.size()) > 0);
    }
    void wait_until_done() const {
      char nothing = 0;
      require(read(link, &nothing, 1) == 0);
    }

    int link;
  };

  explicit ServerProcess(const std::function<void(Parent)>& serve) {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0);
    child_ = fork();
    close(ends[child_ == 0 ? 0 : 1]);
    if (child_ == 0) {
      serve({ends[1]});
      _exit(0);
    }
    link_ = ends[0];
    address.resize(256);
    address.resize(std::max<ssize_t>(read(link_, address.data(), address.size()), 0));
  }
  ~ServerProcess() {
    close(link_);
    waitpid(child_, nullptr, 0);
  }

  std::string address;

 private:
  pid_t child_ = 0;
  int link_ = -1;
};

}  // namespace hivekad::bench
