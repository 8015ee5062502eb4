#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <poll.h>

#include <hivekad/files.hpp>
#include <hivekad/result.hpp>

#include "dhttool/run/lines.hpp"
#include "dhttool/run/output.hpp"
#include "dhttool/run/subreaper.hpp"

namespace hivekad::tools {

using Variables = std::map<std::string, std::string>;

struct CopyOptions {
  std::vector<std::string> command;
  /// Added to our own environment.
  Variables variables;
  std::size_t rank = 0;
  /// Otherwise its standard input is empty.
  bool reads_input = false;
  /// It writes to our standard output and error itself.
  bool is_raw = false;
  SubreaperSettings subreaper;
};

/// One run of the command, as the launcher sees it: a subreaper, its socket, and two pipes.
class Copy {
 public:
  explicit Copy(Output& output) : output_(output) {}
  Copy(const Copy&) = delete;
  /// Kills whatever is left, and waits for that.
  ~Copy();

  Result<> start(const CopyOptions& options);
  void signal(int number) const;

  /// What to poll. A pipe whose reader downstream is behind is left out, which holds the copy up.
  using Events = std::array<pollfd, 3>;
  Events events() const;
  /// Passes on the output that is ready, and gives the subreaper's next report if there is one.
  std::optional<SubreaperReport> handle(const Events& ready);

  /// All its processes have ended, and all their output has been passed on.
  bool is_gone() const { return !socket_; }

 private:
  struct Pipe {
    Stream stream;
    Descriptor descriptor;
    LineSplitter lines;
  };

  std::optional<SubreaperReport> read_report();
  /// Gives the number of bytes.
  std::size_t relay(Pipe& pipe);
  void drain(Pipe& pipe);
  void close(Pipe& pipe);

  Output& output_;
  std::size_t rank_ = 0;
  pid_t subreaper_ = 0;
  /// The command's process group, once it has started.
  pid_t group_ = 0;
  bool has_ended_ = false;
  Descriptor socket_;
  std::array<Pipe, 2> pipes_{Pipe{Stream::out, Descriptor()}, Pipe{Stream::error, Descriptor()}};
};

}  // namespace hivekad::tools
