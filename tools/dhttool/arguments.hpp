#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/id.hpp>
#include <hivekad/schema.hpp>
#include <hivekad/value.hpp>

#include "common/options.hpp"

// Keys, subkeys and values on the command line. Each is text unless its --*-as option says
// otherwise.

namespace hivekad::tools {

enum class Form { text, literal, hex, file, schema, id };

/// --device, --requires-grad and --variant, which change a schema hash.
class SchemaArguments {
 public:
  Options options();
  bool any_given() const { return options_.device || options_.requires_grad || options_.variant; }
  const SchemaOptions& given() const { return options_; }
  /// Both say on standard error which of a folder's weights they left out.
  Result<std::vector<TensorDescription>> read(const std::filesystem::path& file) const;
  Result<Bytes> hash(const std::vector<std::filesystem::path>& files) const;

 private:
  SchemaOptions options_;
};

class KeyArgument {
 public:
  Options options();
  Result<Id> read() const;

 private:
  Result<Id> read_id() const;

  std::string text_;
  Form form_ = Form::text;
  SchemaArguments schema_;
};

class SubkeyArgument {
 public:
  Options options(std::string help);
  /// None if there is no --subkey.
  Result<Value> read() const;

 private:
  std::optional<std::string> text_;
  std::optional<Form> form_;
};

class ValueArgument {
 public:
  Options options();
  Result<Value> read() const { return read(text_, form_); }

  /// For a command whose value is an option.
  static Option form_option(Form& form);
  static Result<Value> read(const std::string& text, Form form);

 private:
  std::string text_;
  Form form_ = Form::text;
};

/// --job, or HIVEKAD_JOB.
Option job_option(std::string& job);

}  // namespace hivekad::tools
