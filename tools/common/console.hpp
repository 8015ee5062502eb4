#pragma once

#include <functional>
#include <string_view>

#include <hivekad/result.hpp>

// The standard streams and the exit status.

namespace hivekad::tools {

/// Writes to standard output as it is. After a failed write, the rest is dropped.
void print(std::string_view text);
void print_line(std::string_view line);

/// False once a write has failed, so that a long listing can stop.
bool output_is_open();
bool output_is_terminal();

/// Fails if output was lost. A reader that left early, as `head` does, lost nothing that it wanted.
Result<> flush_output();

/// One escaped line on standard error, after the program's name.
void print_notice(std::string_view program, std::string_view message);

/// The exit status if the program fails, in place of the one for its error's code.
void set_failure_status(int status);

/// Runs a program's body, reports its error or exception, and gives the exit status.
int run_main(std::string_view program, const std::function<Result<>()>& body);

}  // namespace hivekad::tools
