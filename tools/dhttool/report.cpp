#include "dhttool/report.hpp"

#include <iterator>

#include <fmt/format.h>

#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "common/console.hpp"

namespace hivekad::tools {

Option Report::json_option() {
  return {"--json", "", "Print the result, or the error, as one JSON document",
          into(json_, parse_bool)};
}

void Report::add(Map members) {
  std::move(members.begin(), members.end(), std::back_inserter(members_));
}

void Report::begin_list(std::string_view name) {
  print("{" + to_json(name) + ":[");
  list_ = ListState::empty;
}

void Report::add_to_list(const Value& item) {
  print(list_ == ListState::empty ? "\n" : ",\n");
  print(to_json(item));
  list_ = ListState::filled;
}

void Report::finish(const Result<>& outcome) {
  if (!json_) return;
  if (!outcome) add({{"error", document_of(outcome.error())}});
  if (list_ == ListState::none) {
    if (!members_.empty()) print_line(to_json(std::move(members_)));
    return;
  }
  print("]");
  for (const auto& [name, value] : members_) print("," + to_json(name) + ":" + to_json(value));
  print_line("}");
}

Map document_of(const Error& error) {
  return {{"code", to_string(error.code)}, {"message", error.message}};
}

Map document_of(const Found& found) {
  if (!found.is_dictionary()) return {{"value", found.value}, {"expiration", found.expiration}};
  List items;
  for (const Item& item : found.items) items.emplace_back(document_of(item));
  return {{"items", std::move(items)}, {"expiration", found.expiration}};
}

Map document_of(const Item& item) {
  Map document = {{"subkey", item.subkey}, {"value", item.value}, {"expiration", item.expiration}};
  if (!item.owner.empty()) document.emplace_back("owner", item.owner);
  return document;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_value(const Value& value) {
  const auto* text = value.get_if<std::string>();
  if (text == nullptr) {
    print_line(value.to_literal());
  } else if (output_is_terminal()) {
    print_line(printable(*text));
  } else {
    print_line(*text);
  }
}

void print_value_on_one_line(const Value& value) {
  const auto* text = value.get_if<std::string>();
  const bool has_breaks = text != nullptr && text->find_first_of("\r\n") != std::string::npos;
  has_breaks ? print_line(printable(*text)) : print_value(value);
}

}  // namespace hivekad::tools
