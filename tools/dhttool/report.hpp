#pragma once

#include <string>
#include <string_view>

#include <hivekad/operations.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

/// Whether a run prints text or one JSON document, and that document.
class Report {
 public:
  Option json_option();
  bool is_json() const { return json_; }

  /// Adds to the document. Without --json, nothing comes of it.
  void add(Map members);

  /// Starts a member whose items are printed as they come, so that they need not fit in memory.
  /// It is the first of the document, and there can be only one.
  void begin_list(std::string_view name);
  void add_to_list(const Value& item);

  /// Prints the document, or what is left of it, with the error if there is one.
  void finish(const Result<>& outcome);

 private:
  enum class ListState { none, empty, filled };

  bool json_ = false;
  ListState list_ = ListState::none;
  Map members_;
};

// The parts that documents share.
Map document_of(const Error& error);
Map document_of(const Found& found);
Map document_of(const Item& item);

/// "1 replica", "2 replicas".
std::string count_of(std::size_t count, std::string_view noun);

/// A script gets text exactly as it was stored. A terminal must not obey what is in it.
void print_value(const Value& value);
/// For a list with one value a line: text is escaped wherever it goes, if it has a line break.
void print_value_on_one_line(const Value& value);

}  // namespace hivekad::tools
